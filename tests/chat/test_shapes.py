import json

import msgspec
import numpy as np
import pytest
from support.chatting import talk

from shardsmith.core.cells import Cells
from shardsmith.core.conversations import ChatColumns, Conversation
from shardsmith.core.texts import from_strings, to_strings
from shardsmith.split.conversations import MAX_BYTES, read_conversations

MESSAGES = ChatColumns("messages")
PAIR = ChatColumns(prompt=("q",), completion=("a",))
SYSTEM = {"role": "system", "content": "S"}


def read(record, chat):
    """The record's conversation and plain text, or why it has none."""
    values = [record.get(name) for name in chat.names]
    texts = [value if isinstance(value, str) else "" if value is None else json.dumps(value) for value in values]
    cells = [
        Cells(from_strings([text]), np.array([not isinstance(value, str)]))
        for text, value in zip(texts, values, strict=True)
    ]
    causes = []
    _, texts, stored = read_conversations(cells, chat, lambda row, cause: causes.append(cause))
    return causes[0] if causes else (msgspec.json.decode(stored[0], type=Conversation), *to_strings(texts))


@pytest.mark.parametrize(
    ("record", "chat"),
    [
        ({"messages": talk("Q\n\né", "A")}, MESSAGES),
        ({"messages": json.dumps(talk("Q\n\né", "A")), "tools": ""}, MESSAGES),
        ({"messages": [message | {"tool_calls": None} for message in talk("Q\n\né", "A")]}, MESSAGES),
        ({"c": [{"from": "human", "value": "Q\n\né"}, {"from": "gpt", "value": "A"}]}, ChatColumns("c")),
        ({"q": "Q\n\né", "a": "A"}, PAIR),
        ({"q": talk("Q\n\né"), "a": talk("", "A")[1:]}, PAIR),
        ({"q": json.dumps(talk("Q\n\né")), "a": json.dumps(talk("", "A")[1:])}, PAIR),
        ({"i": "Q", "j": "", "k": "é", "a": "A"}, ChatColumns(prompt=("i", "j", "k"), completion=("a",))),
    ],
)
def test_every_shape_gives_the_same_conversation(record, chat):
    assert read(record, chat) == (Conversation(talk("Q\n\né", "A")), "Q\n\né\n\nA")


def test_a_prompt_that_looks_like_json_is_text_and_a_number_is_too():
    assert read({"q": '[{"role": "user"}]', "a": 42}, PAIR)[0].messages == talk('[{"role": "user"}]', "42")


def test_system_and_tools_come_from_their_columns():
    record = {"m": talk("Q", "A"), "s": "S", "t": '[{"name": "add"}]'}
    expected = Conversation([SYSTEM, *talk("Q", "A")], [{"name": "add"}])
    assert read(record, ChatColumns("m", system="s", tools="t")) == (expected, "S\n\nQ\n\nA")


def test_the_plain_text_holds_parts_reasoning_and_calls():
    call = {"role": "assistant", "thinking": "Hm", "tool_calls": [{"id": "1", "function": {"name": "add"}}]}
    messages = [*talk([{"type": "text", "text": text} for text in "QR"]), call]
    assert read({"messages": messages}, MESSAGES) == (Conversation(messages), 'QR\n\nHm\n\n{"name":"add"}')


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (None, "holds no list of messages"),
        ([], "holds no list of messages"),
        ({"role": "user"}, "holds no list of messages"),
        ("Hello", "holds no JSON list"),
        pytest.param("[" * 100_000, "holds no JSON list", id="deep"),
        (["Hello"], "message 1 of 'messages' is not an object"),
        ([*talk("Q"), {"content": "A"}], "message 2 of 'messages' has no role"),
        ([{"role": ["user"], "content": "A"}], "has no role"),
        ([{"role": "user|>", "content": "A"}], "has the role 'user|>'"),
        (talk("Q", None), "has no content"),
        (talk("Q", 3), "neither text nor a list of parts"),
        (talk([{"type": "image"}]), "such as an image"),
        ([{"role": "assistant", "tool_calls": "add"}], "`tool_calls`"),
        ([{"role": "assistant", "content": "A", "thinking": 1}], "reasoning"),
        (talk("Q" * MAX_BYTES), "over the limit of 4 MB"),
    ],
)
def test_a_malformed_conversation_is_rejected_with_its_cause(messages, cause):
    assert cause in read({"messages": messages}, MESSAGES)


def test_other_malformed_columns():
    assert read({"q": "Q", "a": None}, PAIR) == "there is no text in 'a'"
    assert "not text" in read({"q": {"text": "Q"}, "a": "A"}, PAIR)
    assert "tool schemas" in read({"messages": talk("Q"), "tools": ["add"]}, MESSAGES)


def test_an_older_function_call_is_a_tool_call():
    call = {"name": "add", "arguments": "{}"}
    conversation, text = read({"messages": [*talk("Q"), {"role": "assistant", "function_call": call}]}, MESSAGES)
    assert conversation.messages[1]["tool_calls"] == [{"type": "function", "function": call}]
    assert "add" in text
