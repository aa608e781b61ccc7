"""The one form of a conversation, whatever the shape of its record. `split` stores it as JSON for `tokenize`."""

from typing import Any, Literal

import msgspec

# A message has a `role`. Its other keys are the data's own, and go to the chat template as they are.
Message = dict[str, Any]
Loss = Literal["assistant", "last", "all"]

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")  # the first that a message has counts


class Conversation(msgspec.Struct, array_like=True, gc=False):
    messages: list[Message]
    tools: list[dict[str, Any]] | None = None


class ChatColumns(msgspec.Struct, frozen=True):
    """Where a source's records hold their conversations. `config/chat.py` describes the fields."""

    messages: str | None = None
    prompt: tuple[str, ...] = ()
    completion: tuple[str, ...] = ()
    system: str | None = None
    tools: str = "tools"
    join: str = "\n\n"

    @property
    def names(self) -> list[str]:
        names = [self.messages, *self.prompt, *self.completion, self.system, self.tools]
        return list(dict.fromkeys(name for name in names if name))

    def is_optional(self, name: str) -> bool:
        """Records may lack these. One that the config names must still be in some record."""
        joined = [name for columns in (self.prompt, self.completion) for name in columns[1:]]
        return name in (self.system, self.tools, *joined)


def content_text(message: Message) -> str:
    """A message's content, which is missing, a string, or a list of text parts."""
    content = message.get("content", "")
    return content if type(content) is str else "".join(part["text"] for part in content)
