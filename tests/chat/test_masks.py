import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.chatting import (
    CALLS,
    CLOSE,
    CONTENT,
    CONVERSATIONS,
    HEADER,
    TEMPLATES,
    chat_encoder,
    each_message,
    expected,
    ids_and_masks,
    stored,
    talk,
    trained,
    trained_texts,
    untagged,
)
from support.corpus import BERT, T5

from shardsmith.core.conversations import Conversation
from shardsmith.core.errors import UserError
from shardsmith.encode.chat.encoder import ChatEncoder

TOOLS = [{"type": "function", "function": {"name": "add", "description": "Sum <é>", "parameters": {}}}]
CALL = {"role": "assistant", "tool_calls": [{"type": "function", "function": {"name": "add", "arguments": {"a": 1}}}]}
WITH_TOOLS = [*talk("Add"), CALL, {"role": "tool", "content": "3"}, {"role": "assistant", "content": "It is 3"}]


def assert_equal_to_transformers(parts, name, examples):
    tokenizer, folder, encoder = parts
    encoders = [chat_encoder(folder, encoder, template) for template in (TEMPLATES[name], untagged(name))]

    @settings(max_examples=examples)
    @given(st.lists(CONVERSATIONS, min_size=1, max_size=4))
    def check(conversations):
        wanted = [expected(tokenizer, messages, TEMPLATES[name]) for messages in conversations]
        for chat in encoders:
            assert ids_and_masks(chat(stored(*conversations))) == wanted

    check()


@pytest.mark.parametrize("name", TEMPLATES)
def test_ids_and_masks_equal_those_of_transformers_with_tags_and_without(small, name):
    assert_equal_to_transformers(small, name, 10)


@pytest.mark.parametrize(
    ("tokenizer", "options"),
    [("llama", {}), ("llama", {"rstrip": True}), ("older llama", {"lstrip": True}), ("qwen", {}), (BERT, {}), (T5, {})],
)
@pytest.mark.parametrize("name", ["plain", "no header"])
def test_edges_inside_tokens_and_on_stripped_whitespace(tokenizer_named, tokenizer, options, name):
    assert_equal_to_transformers(tokenizer_named(tokenizer, **options), name, 12)


def trained_by(parts, template, messages, loss="assistant"):
    tokenizer, folder, encoder = parts
    [(ids, mask)] = ids_and_masks(chat_encoder(folder, encoder, template, loss)(stored(messages)))
    return trained_texts(tokenizer, ids, mask)


def test_a_template_without_tags_trains_each_reply_and_its_end(small):
    assert trained_by(small, untagged("plain"), talk("A", "B", "C", "D")) == ["B<close>\n", "D<close>\n"]


def test_an_earlier_turn_is_trained_as_it_was_rewritten(small):
    messages = talk("A", "<think>Hm</think>B", "C", "D")
    messages[-1]["thinking"] = "So"
    found = trained_by(small, untagged("rewrites earlier turns"), messages)
    assert found == ["B<close>\n", "<think>So</think>D<close>\n"]


@pytest.mark.parametrize("template", [TEMPLATES["eos after the loop"], untagged("eos after the loop")])
def test_loss_last_and_all(small, template):
    assert trained_by(small, template, talk("A", "B", "C", "D"), "last") == ["D<close>\n<eos>"]
    assert trained_by(small, template, talk("A", "B", "C", "D", "E"), "last") == ["D<close>\n"]
    assert trained_by(small, template, talk("A"), "last") == []
    whole = small[0].apply_chat_template(talk("A", "B"), chat_template=template, tokenize=False)
    assert trained_by(small, template, talk("A", "B"), "all") == [whole]


def test_loss_last_takes_every_block_of_the_last_reply(small):
    template = each_message(HEADER + trained(CONTENT) + "<bos>" + trained(CLOSE))
    assert trained_by(small, template, talk("A", "B", "C", "D"), "last") == ["D", "<close>\n"]


@pytest.mark.parametrize("template", [TEMPLATES["tools"], untagged("tools")])
def test_tool_calls_are_trained_and_their_results_are_not(small, template):
    tokenizer, folder, encoder = small
    [found] = ids_and_masks(chat_encoder(folder, encoder, template)(stored(Conversation(WITH_TOOLS, TOOLS))))
    assert found == expected(tokenizer, WITH_TOOLS, TEMPLATES["tools"], TOOLS)
    call = '<call>{"name": "add", "arguments": {"a": 1}}<close>\n'
    assert trained_texts(tokenizer, *found) == [call, "It is 3<close>\n"]


def test_the_date_is_the_one_given(small):
    template = "{{ strftime_now('%d %b %Y %H:%M') }}"
    assert trained_by(small, template + untagged("plain"), talk("A", "B"), "all")[0].startswith("06 May 2031 00:00<")


@pytest.mark.parametrize("content", ["{{ m.content | trim }}", "{% for p in m.content %}{{ p.text }}{% endfor %}"])
@pytest.mark.parametrize("reply", ["One two", [{"type": "text", "text": text} for text in ("One", " two")]])
def test_content_reaches_the_template_in_the_form_that_it_reads(small, content, reply):
    template = each_message(HEADER + content + CLOSE, "<open>" + content)
    assert trained_by(small, template, talk("A", reply)) == ["One two<close>\n"]


UNMASKABLE = {
    "builds a string": (
        "{% set ns = namespace(text='') %}{% for m in messages %}{% set ns.text = ns.text + m.content %}{% endfor %}"
        "{{ ns.text }}"
    ),
    "repeats the question in the reply": each_message(HEADER + "{{ loop.previtem.content }}" + CONTENT + CLOSE),
    "keeps only the last exchange": untagged("plain").replace("in messages", "in messages[-2:]"),
    "goes backwards": untagged("plain").replace("in messages", "in messages[::-1]"),
    "writes each reply twice": untagged("plain") * 2,
    "opens the next turn": each_message(HEADER + CONTENT + "<close>{% if not loop.last %}User: {% endif %}", CONTENT),
    "has tags that never run": untagged("plain") + "{% if false %}" + trained("x") + "{% endif %}",
}


@pytest.mark.parametrize("name", UNMASKABLE)
def test_a_template_that_cannot_be_masked_is_refused_by_name_unless_all_is_trained(small, name):
    with pytest.raises(UserError, match=r"my\.jinja cannot be masked exactly.*`loss: all`"):
        trained_by(small, UNMASKABLE[name], talk("A", "B"))
    assert "B" in trained_by(small, UNMASKABLE[name], talk("A", "B"), "all")[0]


def test_a_conversation_that_the_template_rejects_is_named_and_the_others_are_kept(small):
    tokenizer, folder, encoder = small
    template = "{% if messages | length > 4 %}{{ raise_exception('Too long') }}{% endif %}" + TEMPLATES["plain"]
    encoded = chat_encoder(folder, encoder, template)(stored(talk(*"ABCDEF"), talk("A", "B")))
    assert encoded.rejected == {0: "Too long"}
    assert ids_and_masks(encoded) == [([], []), expected(tokenizer, talk("A", "B"), template)]


def test_a_result_written_inside_the_reply_is_never_trained(small):
    _, folder, encoder = small
    result = "{% if m.tool_calls %}{{ loop.nextitem.content }}{% endif %}"
    chat = chat_encoder(folder, encoder, each_message(HEADER + CONTENT + CALLS + result + CLOSE))
    rejected = chat(stored(talk("A", "B"), Conversation(WITH_TOOLS, TOOLS))).rejected
    assert list(rejected) == [1] and "inside the assistant's turn" in rejected[1]


@pytest.mark.parametrize(
    "code",
    [
        "{{ messages.__class__.__mro__ }}",
        "{{ messages[0].content.__class__.__mro__ }}",
        "{{ messages[0].clear() }}",
        "{{ dict.clear(messages[0]) }}",
        "{{ '{0.__class__.__mro__}'.format(messages) }}",
        "{{ raise_exception.__globals__.json }}",
        "{{ namespace(__html__=1) }}",
        "{% set ns = namespace() %}{% set ns.__html__ = 1 %}",
        "{% include 'other.jinja' %}",
        "{% for %}",
    ],
)
def test_a_template_cannot_leave_the_sandbox(small, code):
    with pytest.raises(UserError, match=r"my\.jinja"):
        trained_by(small, code + TEMPLATES["plain"], talk("A", "B"), "all")


def test_a_byte_level_tokenizer_is_masked_without_the_slow_path(small, monkeypatch):
    monkeypatch.delattr(ChatEncoder, "_encode_one")
    assert trained_by(small, untagged("plain"), talk("é 日本 < 3", "A\n 🙂</think>")) == ["A\n 🙂</think><close>\n"]


@pytest.mark.parametrize("loss", ["assistant", "all"])
def test_a_conversation_of_which_the_template_would_leave_out_a_part_is_rejected(small, loss):
    _, folder, encoder = small
    others = "{% if m.role == 'user' or (m.role == 'system' and loop.first) %}<open>{{ m.content }}<close>{% endif %}"
    chat = chat_encoder(folder, encoder, each_message(HEADER + CONTENT + CLOSE, others), loss)
    system, developer, tool = ({"role": role, "content": "S"} for role in ("system", "developer", "tool"))
    exchange = talk("A", "B")
    conversations = [system, *exchange], [*exchange, system], [developer, *exchange], [*exchange, tool], WITH_TOOLS
    rejected = chat(stored(*conversations)).rejected
    last_words = {row: reason.split()[-1] for row, reason in rejected.items()}
    assert last_words == {1: "'system'", 2: "'developer'", 3: "'tool'", 4: "calls"}


@pytest.mark.parametrize("template", [TEMPLATES["plain"], untagged("plain")])
def test_a_reply_of_weight_0_is_not_trained(small, template):
    messages = talk("A", "Wrong", "C", "Right")
    messages[1]["weight"], messages[3]["weight"] = 0, 1
    assert trained_by(small, template, messages) == ["Right<close>\n"]
    assert trained_by(small, template, messages[:2], "last") == []
