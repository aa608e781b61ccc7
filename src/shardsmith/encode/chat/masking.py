"""Which stretches of a rendered conversation are trained.

With `{% generation %}` tags, those that the tags enclose. Without, each assistant's turn but for its header, which
the prompt supplies at inference. Sample conversations teach us the header, and prove that the rest is the reply alone.
"""

import re
from collections.abc import Collection
from os.path import commonprefix

from shardsmith.core.conversations import Conversation, Loss
from shardsmith.core.errors import UserError
from shardsmith.encode.chat.omissions import Omissions
from shardsmith.encode.chat.samples import OTHER_SAMPLES, PLAIN_SAMPLES, TOOL_SAMPLES, TRAINED_WORD, UNTRAINED_WORD
from shardsmith.encode.chat.template import ChatTemplate, Unrenderable

CURE = (
    "Put {% generation %} and {% endgeneration %} around the assistant's text and its end of turn in a copy, and set "
    "tokenizer.chat_template to that; or set `loss: all`."
)


class Masker:
    """Renders conversations as stretches, of which every second one is trained.

    `controls` are the spellings of the tokens that only the template may write, and `eos` is one of them.
    """

    def __init__(self, template: ChatTemplate, loss: Loss, controls: Collection[str], eos: str | None) -> None:
        self._template, self._loss, self._eos = template, loss, eos
        self._headers: list[str] = []  # the longest first
        self._next_opener: re.Pattern[str] | None = None  # where turns have no end of their own
        self._masks_tools = True
        self._omissions = Omissions(template)
        try:
            template.render(PLAIN_SAMPLES[0])
        except Unrenderable as reason:
            raise UserError(
                f"{template.name} fails on a question and its answer: {reason}. Repair it, or set "
                "tokenizer.chat_template to another."
            ) from None
        try:
            if loss != "all" and not template.tagged:
                self._learn(controls)
            if TRAINED_WORD not in "".join(self.stretches(PLAIN_SAMPLES[0])[1::2]).lower():
                raise Unrenderable("none of the assistant's text would be trained")
        except Unrenderable as reason:
            raise UserError(f"{template.name} cannot be masked exactly: {reason}. {CURE}") from None

    def stretches(self, conversation: Conversation) -> list[str]:
        self._omissions.refuse(conversation)
        if self._loss == "all":
            return ["", "".join(self._template.render(conversation)), ""]
        if self._template.tagged:
            stretches = self._template.render(conversation)
            first = self._first_block_of_last_reply(conversation, stretches) if self._loss == "last" else 1
        else:
            stretches = self._replies(conversation)
            first = len(stretches) - 2 if self._loss == "last" else 1
        _untrain_weightless(conversation, stretches)
        return ["".join(stretches[:first]), *stretches[first:]] if first > 1 else stretches

    def _first_block_of_last_reply(self, conversation: Conversation, stretches: list[str]) -> int:
        replies = [index for index, message in enumerate(conversation.messages) if message["role"] == "assistant"]
        if len(replies) < 2 or len(stretches) // 2 == len(replies):
            return 2 * len(replies) - 1
        # A reply may have several blocks. Those of the earlier replies are counted in a render without the last.
        earlier = Conversation(conversation.messages[: replies[-1]], conversation.tools)
        return len(self._template.render(earlier))

    def _turns(self, conversation: Conversation) -> list[str]:
        """Stretches of which every second one is an assistant's whole turn."""
        stretches = self._template.render(conversation)
        replies = [message["role"] for message in conversation.messages].count("assistant")
        if len(stretches) > 2 * replies + 1:
            # Another loop, such as one that gathers the system messages, passed over the replies and wrote nothing.
            for index in range(len(stretches) - 2, 0, -2):
                if not stretches[index].strip():
                    stretches[index - 1 : index + 2] = ["".join(stretches[index - 1 : index + 2])]
        if len(stretches) != 2 * replies + 1:
            raise Unrenderable("it does not write each of the assistant's messages once, in a loop over the messages")
        return stretches

    def _replies(self, conversation: Conversation) -> list[str]:
        if not self._masks_tools and any(message["role"] == "tool" for message in conversation.messages):
            raise Unrenderable("it writes a tool's result inside the assistant's turn, and has no generation tags")
        stretches = self._turns(conversation)
        for index in range(1, len(stretches), 2):
            turn = stretches[index]
            start = self._end_of_header(turn)
            stretches[index - 1] += turn[:start]
            stretches[index] = turn[start:]
            if self._next_opener and (opener := self._next_opener.match(stretches[index + 1])):
                stretches[index] += opener[0]
                stretches[index + 1] = stretches[index + 1][opener.end() :]
        if stretches[-1].strip() == self._eos and conversation.messages[-1]["role"] == "assistant":
            stretches[-2:] = [stretches[-2] + stretches[-1], ""]
        return stretches

    def _end_of_header(self, turn: str) -> int:
        for header in self._headers:
            if turn.startswith(header):
                return len(header)
        # The first pass of the loop may also write BOS or a default system message.
        if self._headers[0] in turn:
            return turn.index(self._headers[0]) + len(self._headers[0])
        raise Unrenderable("an assistant's turn lacks the header that the others have")

    def _learn(self, controls: Collection[str]) -> None:
        samples = [*PLAIN_SAMPLES, *filter(self._renders, OTHER_SAMPLES)]
        turns = [turn for sample in samples for turn in self._turns(sample)[1::2]]
        calls = list(filter(self._renders_turns, TOOL_SAMPLES))
        header = self._header(PLAIN_SAMPLES[0], turns + [self._turns(sample)[1] for sample in calls])
        self._headers = [header]
        if calls:
            after_result = self._header(calls[0], [self._turns(sample)[3] for sample in calls])
            if not after_result.startswith(header):
                self._headers = sorted([header, after_result], key=len, reverse=True)

        earlier_end, last_end = (turn.rpartition(TRAINED_WORD)[2].strip() for turn in turns[1:3])
        if last_end and earlier_end != last_end and earlier_end.startswith(last_end):
            raise Unrenderable("it writes the start of the next turn as part of the assistant's")
        if not earlier_end and controls:
            spellings = "|".join(map(re.escape, sorted(controls, key=len, reverse=True)))
            self._next_opener = re.compile(rf"\s*(?:{spellings})")

        for sample in samples:
            if not self._holds_replies_alone(sample):
                raise Unrenderable("what it writes for an assistant's message is not that message alone")
        self._masks_tools = all(map(self._holds_replies_alone, calls))

    def _header(self, sample: Conversation, turns: list[str]) -> str:
        """What these turns all start with, as far as the generation prompt before the sample's last turn goes."""
        shared = commonprefix(turns)  # noqa: RUF071 (these are not paths)
        before = "".join(self._turns(sample)[:-2])
        prompted = "".join(self._template.render(Conversation(sample.messages[:-1], sample.tools), True))
        prompt = prompted.removeprefix(before)
        if prompt and shared.startswith(prompt):
            return prompt
        return shared if shared.strip() or prompt.startswith(shared) else ""

    def _holds_replies_alone(self, sample: Conversation) -> bool:
        stretches = [stretch.lower() for stretch in self._replies(sample)]
        replies = [message["content"] for message in sample.messages if message["role"] == "assistant"]
        return TRAINED_WORD not in "".join(stretches[::2]) and all(
            reply.rpartition("</think>")[2].strip().lower() in trained and UNTRAINED_WORD not in trained
            for reply, trained in zip(replies, stretches[1::2], strict=True)
        )

    def _renders(self, sample: Conversation) -> bool:
        try:
            self._template.render(sample)
        except Unrenderable:
            return False
        return True

    def _renders_turns(self, sample: Conversation) -> bool:
        try:
            return all(self._turns(sample)[1::2])
        except Unrenderable:
            return False


def _untrain_weightless(conversation: Conversation, stretches: list[str]) -> None:
    """In OpenAI's fine-tuning format, a reply with `weight: 0` is context, often a wrong answer."""
    weights = [message.get("weight") for message in conversation.messages if message["role"] == "assistant"]
    if 0 not in weights:
        return
    if len(stretches) != 2 * len(weights) + 1:
        raise Unrenderable("a reply has `weight: 0`, and the generation tags do not enclose each reply once")
    for reply, weight in enumerate(weights):
        if weight == 0:
            stretches[2 * reply : 2 * reply + 2] = [stretches[2 * reply] + stretches[2 * reply + 1], ""]
