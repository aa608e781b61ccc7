"""Render a conversation as `apply_chat_template` does, and learn from the same render where the replies lie.

The template is made to write a mark before and after each `{% generation %}` block. One that has no such block gets
the marks around each pass of a loop over an assistant's message. Comparing renders of ever longer beginnings of the
conversation would cost a render for each turn, and fails where a template rewrites earlier turns.
"""

import secrets
from collections.abc import Iterator
from datetime import date

from jinja2 import TemplateError, nodes

from shardsmith.core.conversations import REASONING_KEYS, Conversation, Message, content_text
from shardsmith.core.errors import UserError
from shardsmith.core.wording import printable
from shardsmith.encode.chat.sandbox import Sandbox, generation_blocks

MARK = f"\x00{secrets.token_hex(8)}\x00"  # random, so that no message holds it; no id depends on it

# What these write is handed to the template as a string, which a mark could change the handling of.
CAPTURING = (nodes.Macro, nodes.CallBlock, nodes.AssignBlock, nodes.FilterBlock)


class Unrenderable(Exception):
    """The template rejects this conversation, or its replies cannot be told from the rest."""


class ChatTemplate:
    """`name` is how errors call it. `tokens` are variables such as `bos_token`."""

    def __init__(self, source: str, name: str, tokens: dict[str, str], today: date) -> None:
        self.name = name
        sandbox = Sandbox(today)
        try:
            tree = sandbox.tree(source)
            blocks = generation_blocks(tree)
            for block in blocks:
                block.body = [_mark(), *block.body, _mark()]
            if not blocks:
                _mark_loops(tree)
            self._compiled = sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]
        except TemplateError as error:
            line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
            raise UserError(f"{name}{line}: {error.message}. Repair it, or set tokenizer.chat_template.") from None
        self.tagged = bool(blocks)
        self._variables = {**sandbox.globals, **tokens, "documents": None}
        self._reads_strings = self._shows("Some words")
        self._reads_parts = self._shows([{"type": "text", "text": "Some words"}])

    def render(self, conversation: Conversation, add_generation_prompt: bool = False) -> list[str]:
        """The text in stretches. Every second one lay between two marks."""
        messages = list(map(self._adapt, conversation.messages))
        return self._run(messages, conversation.tools, add_generation_prompt)

    def _run(self, messages: list[Message], tools: object, add_generation_prompt: bool) -> list[str]:
        variables = dict(self._variables, messages=messages, tools=tools, add_generation_prompt=add_generation_prompt)
        try:
            text = "".join(self._compiled.root_render_func(self._compiled.new_context(variables, shared=True)))
        except Exception as error:  # a template is a program, and can raise anything
            raise Unrenderable(printable(str(error)[:300].rstrip(".")) or type(error).__name__) from None
        return text.split(MARK)

    def _adapt(self, message: Message) -> Message:
        """Give content in a form that the template reads, and reasoning under both names that templates use."""
        if type(message.get("content")) is str:
            if self._reads_parts and not self._reads_strings:
                message = {**message, "content": [{"type": "text", "text": message["content"]}]}
            elif len(message) == 2:
                return message
        elif "content" in message and not self._reads_parts:
            message = {**message, "content": content_text(message)}
        for key in REASONING_KEYS:
            if key in message:
                return {"thinking": message[key], **message, "reasoning_content": message[key]}
        return message

    def _shows(self, content: object) -> bool:
        """Whether content of this form comes out as its text, rather than as nothing or as a printed list."""
        messages = [{"role": role, "content": content} for role in ("user", "assistant")]
        try:
            text = "".join(self._run(messages, None, False))
        except Unrenderable:
            return False
        return text.count("Some words") >= 2 and "Some words'}" not in text and 'Some words"}' not in text


def _mark() -> nodes.Output:
    return nodes.Output([nodes.TemplateData(MARK)])


def _mark_loops(node: nodes.Node) -> None:
    """Mark each pass over an assistant's message, in the outermost loops that write something."""
    for child in node.iter_child_nodes():
        if not isinstance(child, (*CAPTURING, nodes.For)):
            _mark_loops(child)
        elif isinstance(child, nodes.For) and isinstance(child.target, nodes.Name) and child.find(nodes.Output):
            # The answer is kept in a variable, because the body may assign to the loop's own.
            item = nodes.Name(child.target.name, "load")
            role = nodes.Getitem(item, nodes.Const("role"), "load")
            is_reply = nodes.And(item, nodes.Compare(role, [nodes.Operand("eq", nodes.Const("assistant"))]))
            remember = nodes.Assign(nodes.Name("shardsmith_is_reply", "store"), is_reply)
            child.body = [remember, _mark_if_reply(), *_marking_exits(child.body), _mark_if_reply()]


def _mark_if_reply() -> nodes.If:
    return nodes.If(nodes.Name("shardsmith_is_reply", "load"), [_mark()], [], [])


def _marking_exits(body: list[nodes.Node]) -> Iterator[nodes.Node]:
    """The same statements, with a mark before each `break` and `continue` of their loop."""
    for statement in body:
        if isinstance(statement, nodes.Break | nodes.Continue):
            yield _mark_if_reply()
        elif isinstance(statement, nodes.If):
            for branch in (statement, *statement.elif_):
                branch.body = list(_marking_exits(branch.body))
            statement.else_ = list(_marking_exits(statement.else_))
        yield statement
