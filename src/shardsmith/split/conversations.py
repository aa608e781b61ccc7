"""Records of any chat shape become conversations of one form, each with a plain text for dedup and filters."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from shardsmith.core.cells import Cells
from shardsmith.core.conversations import REASONING_KEYS, ChatColumns, Conversation, Message, content_text
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_bytes, to_arrow, to_bytes
from shardsmith.split.readers.input_file import InputFile, Records

# The slow way of masking takes over 100 bytes of memory for each byte. No model's context holds as much.
MAX_BYTES = 4 * 10**6

# Templates pass over a role that they do not know, or build a special token from it, so no other is let through.
ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool", "ipython")},
    **dict.fromkeys(("gpt", "chatgpt", "bard", "bing", "bot", "model"), "assistant"),
    "human": "user",
    "observation": "tool",
}
PLAIN_KEYS = {"role", "content"}

_decode, _encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode


class Malformed(Exception):
    """Why a record is no conversation."""


class Conversations(NamedTuple):
    rows: np.ndarray  # the records that are well formed
    texts: Ragged
    stored: Ragged  # each `Conversation` as JSON


def as_conversations(file: InputFile, records: Records, chat: ChatColumns) -> Records:
    """The records that are well formed, with a text and a conversation in place of the cells that those came from."""

    def reject(row: int, cause: str) -> None:
        file.reject(int(records.lines[row]), cause, "Mend it, check `chat`")

    others = len(records.cells) - len(chat.names)
    rows, texts, stored = read_conversations(records.cells[others:], chat, reject)
    cells = [column.take(rows) for column in records.cells[:others]]
    return Records(records.file, [to_arrow(texts)], cells, records.lines[rows], stored, records.positions_of(rows))


def read_conversations(cells: Sequence[Cells], chat: ChatColumns, reject: Callable[[int, str], None]) -> Conversations:
    """`cells` are those of `chat.names`. `reject` hears of each malformed record's row, and of the cause."""
    columns = [zip(to_bytes(to_arrow(column.texts)), column.is_json.tolist(), strict=True) for column in cells]
    names = chat.names
    rows, texts, stored = [], [], []
    for row, record in enumerate(zip(*columns, strict=True)):
        try:
            conversation = _conversation(dict(zip(names, record, strict=True)), chat)
            json = _encode(conversation)
            if len(json) > MAX_BYTES:
                raise Malformed(f"the conversation is over the limit of {MAX_BYTES / 10**6:g} MB")
        except Malformed as cause:
            reject(row, str(cause))
            continue
        rows.append(row)
        texts.append(plain_text(conversation).encode())
        stored.append(json)
    return Conversations(np.array(rows, np.int64), from_bytes(texts), from_bytes(stored))


def plain_text(conversation: Conversation) -> str:
    """What was said, thought and called, in paragraphs."""
    paragraphs = []
    for message in conversation.messages:
        if len(message) > 2:
            paragraphs.append(next((message[key] for key in REASONING_KEYS if key in message), ""))
        paragraphs.append(content_text(message))
        if "tool_calls" in message:
            paragraphs += [_encode(call.get("function", call)).decode() for call in message["tool_calls"]]
    return "\n\n".join(filter(None, paragraphs))


Record = dict[str, tuple[bytes, bool]]  # each column's cell, and whether that is JSON


def _conversation(record: Record, chat: ChatColumns) -> Conversation:
    if chat.messages:
        messages = _messages(record, chat.messages)
    else:
        prompt = _turn(record, chat.prompt, "user", chat.join)
        messages = prompt + _turn(record, chat.completion, "assistant", chat.join)
    if chat.system and (system := _text(record, chat.system)):
        messages.insert(0, {"role": "system", "content": system})
    return Conversation(messages, _tools(record, chat.tools) if record[chat.tools][0] else None)


def _parse(record: Record, column: str) -> Any:
    """A format without nesting, such as CSV, holds the JSON in a string."""
    try:
        return _decode(record[column][0] or b"null")
    except (msgspec.DecodeError, RecursionError) as error:
        raise Malformed(f"{column!r} holds no JSON list ({error})") from None


def _text(record: Record, column: str) -> str:
    cell, is_json = record[column]
    if is_json and cell.startswith((b"[", b"{")):
        raise Malformed(f"{column!r} holds a list or an object, not text")
    return cell.decode()


def _turn(record: Record, columns: tuple[str, ...], role: str, join: str) -> list[Message]:
    cell, is_json = record[columns[0]]
    if len(columns) == 1 and cell.startswith(b"[") and (is_json or _spells_messages(cell)):
        return _messages(record, columns[0])
    content = join.join(filter(None, (_text(record, column) for column in columns)))
    if not content:
        raise Malformed(f"there is no text in {' or '.join(map(repr, columns))}")
    return [{"role": role, "content": content}]


def _spells_messages(cell: bytes) -> bool:
    """Whether a string, such as a cell of CSV, is a list of messages as JSON. Any other JSON is text."""
    try:
        value = _decode(cell)
    except (msgspec.DecodeError, RecursionError):
        return False
    return bool(value) and _is_list_of_objects(value) and all(map(_has_message_keys, value))


def _has_message_keys(item: dict[str, Any]) -> bool:
    return any(item.keys() >= keys for keys in (PLAIN_KEYS, {"role", "tool_calls"}, {"from", "value"}))


def _messages(record: Record, column: str) -> list[Message]:
    messages = _parse(record, column)
    if type(messages) is not list or not messages:
        raise Malformed(f"{column!r} holds no list of messages")
    for index, message in enumerate(messages):
        is_plain = type(message) is dict and message.keys() == PLAIN_KEYS and type(message["content"]) is str
        if not (is_plain and message["role"] in ("user", "assistant", "system")):
            try:
                messages[index] = _message(message)
            except Malformed as cause:
                raise Malformed(f"message {index + 1} of {column!r} {cause}") from None
    return messages


def _message(given: Any) -> Message:
    if type(given) is not dict:
        raise Malformed("is not an object with `role` and `content`")
    # In Parquet every message has every key, with null for those that it does not use.
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message and "from" in message:
        message["role"] = message.pop("from")
        if "value" in message:
            message["content"] = message.pop("value")
    role = message.get("role")
    if not isinstance(role, str):
        raise Malformed("has no role")
    if role.lower() not in ROLES:
        raise Malformed(f"has the role {role[:40]!r}, which is not system, developer, user, assistant or tool")
    message["role"] = ROLES[role.lower()]
    if "function_call" in message and not message.get("tool_calls"):  # OpenAI's older form, which templates pass over
        message["tool_calls"] = [{"type": "function", "function": message["function_call"]}]
    if not _is_list_of_objects(calls := message.get("tool_calls", [])):
        raise Malformed("has `tool_calls` that are not a list of objects")
    if any(not isinstance(message.get(key, ""), str) for key in REASONING_KEYS):
        raise Malformed("has reasoning that is not text")
    if "content" in message:
        _check_content(message["content"])
    elif not calls:
        raise Malformed("has no content")
    return message


def _check_content(content: Any) -> None:
    if isinstance(content, str):
        return
    if not _is_list_of_objects(content):
        raise Malformed("has content that is neither text nor a list of parts")
    if any(part.get("type") != "text" or not isinstance(part.get("text"), str) for part in content):
        raise Malformed("has a part that is not text, such as an image")


def _tools(record: Record, column: str) -> list[dict[str, Any]] | None:
    tools = _parse(record, column)
    if tools is not None and not _is_list_of_objects(tools):
        raise Malformed(f"{column!r} holds no list of tool schemas")
    return tools


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
