"""The conversations on which a template is tried, to learn what it writes."""

from shardsmith.core.conversations import Conversation, Message


def _message(role: str, content: str, **others: object) -> Message:
    return {"role": role, "content": content, **others}


SYSTEM = _message("system", "Be brief xq")
QUESTION, NEXT_QUESTION = _message("user", "Who xq"), _message("user", "And then xq")
REPLY, NEXT_REPLY = _message("assistant", "Nobody zj"), _message("assistant", "It rained zj")
RESULT = _message("tool", "Sunny xq", name="weather", tool_call_id="call12345")
UNTRAINED_WORD, TRAINED_WORD = "xq", "zj"
TOOLS = [
    {
        "type": "function",
        "function": {"name": "weather", "description": "Look", "parameters": {"type": "object", "properties": {}}},
    }
]
# Templates differ in whether a call's arguments are a mapping or a string.
CALLS = [
    _message(
        "assistant",
        "",
        tool_calls=[{"id": "call12345", "type": "function", "function": {"name": "weather", "arguments": arguments}}],
    )
    for arguments in ({"city": "Oslo"}, '{"city": "Oslo"}')
]
REASONED = [
    _message("assistant", "Nobody zj", reasoning_content="Hm"),
    _message("assistant", "<think>\nHm\n</think>\n\nNobody zj"),
    _message("assistant", "Hm</think>Nobody zj"),
]

PLAIN_SAMPLES = [Conversation([QUESTION, REPLY]), Conversation([QUESTION, NEXT_REPLY, NEXT_QUESTION, REPLY])]
# A template may reject any of these.
OTHER_SAMPLES = [
    Conversation([SYSTEM, QUESTION, REPLY, NEXT_QUESTION, NEXT_REPLY]),
    *(Conversation([QUESTION, reply, NEXT_QUESTION, reply]) for reply in REASONED),
]
TOOL_SAMPLES = [
    Conversation([QUESTION, call, RESULT, *rest], TOOLS)
    for call in CALLS
    for rest in ([REPLY], [NEXT_REPLY, NEXT_QUESTION, REPLY])
]
