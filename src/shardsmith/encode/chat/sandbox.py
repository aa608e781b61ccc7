"""The Jinja environment that chat templates are written for: that of `transformers`, which is slow to import."""

import json
from datetime import date
from types import BuiltinMethodType
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError
from jinja2.utils import Namespace

DICT_ATTRIBUTES = frozenset(dir(dict))
STRING_METHODS = frozenset({"startswith", "endswith", "split", "strip", "lstrip", "rstrip", "replace"})
LOOP_COUNTERS = frozenset({"first", "last", "index", "index0"})


class Sandbox(ImmutableSandboxedEnvironment):
    """A template comes from the Hub and is not trusted.

    Most of a render's time goes to the sandbox's checks, so look-ups that are always safe are answered first.
    """

    def __init__(self, today: date) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols])
        self.filters["tojson"] = _to_json
        self.globals.update(
            raise_exception=_raise_exception,
            strftime_now=lambda format: today.strftime(format),
            # The classes themselves would let a template call `dict.clear` on a message, or set special methods.
            dict=lambda *pairs, **items: dict(*pairs, **items),
            namespace=_namespace,
        )

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if (kind is LoopContext and attribute in LOOP_COUNTERS) or (kind is str and attribute in STRING_METHODS):
            return getattr(obj, attribute)
        if kind is Namespace and not attribute.startswith("_"):
            try:
                return getattr(obj, attribute)
            except AttributeError:
                return self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if type(function) is BuiltinMethodType and type(function.__self__) is str:
            keywords.pop("_loop_vars", None)  # Jinja passes these two to whatever it calls
            keywords.pop("_block_vars", None)
            return function(*arguments, **keywords)
        return super().call(context, function, *arguments, **keywords)

    def tree(self, source: str) -> nodes.Template:
        tree = self.parse(source)
        for assignment in tree.find_all(nodes.NSRef):
            _require_public(assignment.attr)
        return tree


def generation_blocks(tree: nodes.Template) -> list[nodes.Scope]:
    """The `{% generation %}` blocks. No other tag of this environment parses to a `Scope` around a `With`."""
    return [scope for scope in tree.find_all(nodes.Scope) if isinstance(scope.body[0], nodes.With)]


class _GenerationTag(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope([nodes.With([], [], body)]).set_lineno(line)


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Jinja's own filter escapes HTML and sorts keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _namespace(*pairs: Any, **items: Any) -> Namespace:
    attributes = dict(*pairs, **items)
    for name in attributes:
        _require_public(str(name))
    return Namespace(attributes)


def _require_public(name: str) -> None:
    if name.startswith("_"):
        raise SecurityError(f"a namespace cannot hold the private name {name!r}")
