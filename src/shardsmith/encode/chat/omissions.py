"""What a template passes over without a word: tool calls, or the messages of some role.

Such a conversation is rejected. Rendered, it would teach a model to answer with nothing where a tool was called, or to
follow instructions that it was never shown.
"""

from contextlib import suppress

from shardsmith.core.conversations import Conversation
from shardsmith.encode.chat.samples import CALLS, NEXT_QUESTION, QUESTION, REPLY, RESULT, TOOLS
from shardsmith.encode.chat.template import ChatTemplate, Unrenderable

PROBE = "Probe qz"


class Omissions:
    def __init__(self, template: ChatTemplate) -> None:
        self._template = template
        self._omits_calls = self._omits("Oslo", [Conversation([QUESTION, call], TOOLS) for call in CALLS])
        # Many templates look for a system message only at the start.
        self._first_roles: set[str] = set()
        self._later_roles: set[str] = set()
        for role in "system", "developer":
            message = {"role": role, "content": PROBE}
            if self._omits(PROBE, [Conversation([message, QUESTION, REPLY])]):
                self._first_roles.add(role)
            if self._omits(PROBE, [Conversation([QUESTION, REPLY, message, NEXT_QUESTION, REPLY])]):
                self._later_roles.add(role)
        for role in "tool", "ipython":
            result = {**RESULT, "role": role, "content": PROBE}
            if self._omits(PROBE, [Conversation([QUESTION, call, result, REPLY], TOOLS) for call in CALLS]):
                self._later_roles.add(role)

    def refuse(self, conversation: Conversation) -> None:
        """Raise `Unrenderable` if the template would leave out a part of the conversation."""
        omitted_roles = self._first_roles
        for message in conversation.messages:
            if message["role"] in omitted_roles and message.get("content"):
                raise Unrenderable(f"it would leave out a message with the role {message['role']!r}")
            if self._omits_calls and message.get("tool_calls"):
                raise Unrenderable("it would leave out the tool calls")
            omitted_roles = self._later_roles

    def _omits(self, text: str, samples: list[Conversation]) -> bool:
        """Whether the template takes some of the samples, and writes the text for none."""
        rendered = []
        for sample in samples:
            with suppress(Unrenderable):
                rendered.append("".join(self._template.render(sample)).lower())
        return bool(rendered) and not any(text.lower() in each for each in rendered)
