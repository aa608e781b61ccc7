r"""Regular expressions, as tokenizers use them to split text, turned into a table of states.

Only the structure of a pattern is read here. A part that matches one character, such as `\p{L}` or `[^\s\d]`, is a
*set*, and what belongs to it is left to the reference to say. So no table of Unicode here can differ from its own.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from shardsmith.encode.engine.stages import require

MOST_NODES = 2000
ONE_CHARACTER = re.compile(
    r"\\[pP]\{\^?[\w ]+\}|\\x\{[0-9a-fA-F]+\}|\\x[0-7][0-9a-fA-F]|\\u[0-9a-fA-F]{4}"
    r"|\\[sSdDwWhHtnrfv]|\\\W|[^\\()\[|^$*+?{]"
)
QUANTIFIER = re.compile(r"([?*+])([?+]?)|\{(\d+)(,?)(\d*)\}")
REPEATS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
# Ignoring case, these pairs also match one character, such as "ß".
FOLDED_PAIRS = re.compile("f[fil]|s[st]", re.IGNORECASE)


@dataclass(eq=False)
class Node:
    """One place in a pattern.

    `take` consumes a character of its set. `see` and `avoid` look at the next character and consume nothing. `fork`
    tries its successors in order.
    """

    kind: Literal["take", "see", "avoid", "fork", "match"]
    set: str = ""
    successors: list["Node"] = field(default_factory=list)


State = tuple[Node, ...]  # the places that a match may have reached, the preferred one first


@dataclass(frozen=True)
class Test:
    kind: Literal["take", "see", "avoid"]
    set: str


@dataclass(frozen=True)
class Choice:
    options: list[list["Item"]]


@dataclass(frozen=True)
class Repeat:
    item: "Item"
    least: int
    most: int | None
    lazy: bool = False


Item = Test | Choice | Repeat


class Pattern:
    def __init__(self, source: str) -> None:
        self._source, self._position = source, 0
        self._size = 0
        self.tests: list[Node] = []  # the nodes that have a set
        whole = self._read_choice(ignore_case=False)
        self._require(self._position == len(source) and not _may_be_empty(whole))
        self.start: State = (self._link(whole, Node("match")),)
        self.sets = {node.set for node in self.tests}

    def _require(self, supported: object) -> None:
        require(supported, f"a pattern that the engine cannot follow, {self._source!r}")

    def _skip(self, text: str) -> bool:
        found = self._source.startswith(text, self._position)
        self._position += len(text) * found
        return found

    def _read_choice(self, ignore_case: bool) -> Choice:
        options: list[list[Item]] = [[]]
        while self._source[self._position : self._position + 1] not in ("", ")"):
            if self._skip("|"):
                options.append([])
            else:
                options[-1].append(self._read_quantifier(self._read_item(ignore_case)))
        return Choice(options)

    def _read_item(self, ignore_case: bool) -> Item:
        item: Item
        if self._skip("$"):
            return Test("avoid", r"[^\n]")
        if self._skip("(?!"):
            item = Test("avoid", self._read_set(ignore_case))
        elif self._skip("(?="):
            item = Test("see", self._read_set(ignore_case))
        elif self._skip("(?i:"):
            start, item = self._position, self._read_choice(ignore_case=True)
            words = self._source[start : self._position]
            self._require(re.fullmatch(r"(?:[a-zA-Z'’|]|\[[a-zA-Z]+\](?![a-zA-Z\[]))*", words))
            self._require(not FOLDED_PAIRS.search(words))
        elif self._skip("(?:") or self._skip("("):
            item = self._read_choice(ignore_case)
        else:
            return Test("take", self._read_set(ignore_case))
        self._require(self._skip(")"))
        return item

    def _read_set(self, ignore_case: bool) -> str:
        start = self._position
        if single := ONE_CHARACTER.match(self._source, start):
            self._position = single.end()
        else:
            self._skip_brackets()
        spelling = self._source[start : self._position]
        return f"(?i:{spelling})" if ignore_case else spelling

    def _skip_brackets(self) -> None:
        self._require((self._skip("[^") or self._skip("[")) and not self._skip("]"))
        while not self._skip("]"):
            self._require(self._position < len(self._source))
            if self._source[self._position] == "[":
                self._skip_brackets()
            else:
                self._skip("\\")
                self._position += 1

    def _read_quantifier(self, item: Item) -> Item:
        quantifier = QUANTIFIER.match(self._source, self._position)
        if not quantifier:
            return item
        self._require(not _may_be_empty(item))
        self._position = quantifier.end()
        sign, manner, least, comma, most = quantifier.groups()
        if not sign:
            return Repeat(item, int(least), int(most) if most else None if comma else int(least))
        repeat = Repeat(item, *REPEATS[sign], lazy=manner == "?")
        if manner != "+":
            return repeat
        # A possessive repeat gives nothing back, so it ends only where no more of its set follows.
        self._require(isinstance(item, Test))
        assert isinstance(item, Test)
        no_more = Test("avoid", item.set)
        return Choice([[item], [no_more]] if sign == "?" else [[repeat, no_more]])

    def _link(self, item: Item, after: Node) -> Node:
        """The node that matches the item and goes on to `after`."""
        self._size += 1
        self._require(self._size <= MOST_NODES)
        if isinstance(item, Test):
            self.tests.append(Node(item.kind, item.set, [after]))
            return self.tests[-1]
        if isinstance(item, Choice):
            return Node("fork", successors=[self._link_all(option, after) for option in item.options])
        self._require(item.least <= (MOST_NODES if item.most is None else item.most) <= MOST_NODES)
        order = -1 if item.lazy else 1
        if item.most is None:
            rest = Node("fork")
            rest.successors = [self._link(item.item, rest), after][::order]
        else:
            rest = after
            for _ in range(item.most - item.least):
                rest = Node("fork", successors=[self._link(item.item, rest), after][::order])
        return self._link_all([item.item] * item.least, rest)

    def _link_all(self, items: list[Item], after: Node) -> Node:
        for item in reversed(items):
            after = self._link(item, after)
        return after


def _may_be_empty(item: Item) -> bool:
    if isinstance(item, Test):
        return item.kind != "take"
    if isinstance(item, Choice):
        return any(all(map(_may_be_empty, option)) for option in item.options)
    return item.least == 0


def is_never_crossed(pattern: Pattern, before: frozenset[str], after: frozenset[str]) -> bool:
    """Whether, to any match that has taken the one character, the other is the same as the end of the text."""
    places = [(node.successors[0],) for node in pattern.tests if node.kind == "take" and node.set in before]
    return all(advance(place, after) == advance(place, frozenset()) for place in places)


def always_matches(pattern: Pattern, sets: frozenset[str]) -> bool:
    """Whether this character is a match by itself, whatever follows, where the pattern prefers no longer one."""
    visited, waiting = set(), list(advance(pattern.start, sets)[0])
    while waiting:
        node = waiting.pop()
        if node.kind == "match":
            return True
        if node.kind == "fork" and node not in visited:
            visited.add(node)
            waiting += node.successors
    return False


def advance(state: State, sets: frozenset[str]) -> tuple[State, bool]:
    """The state after a character that is in just these sets, and whether a match ends before that character.

    A match drops the places that are less preferred, as a matcher that backtracks would never reach them.
    """
    reached: dict[Node, None] = {}
    visited, waiting = set(), list(reversed(state))
    while waiting:
        node = waiting.pop()
        if node in visited:
            continue
        visited.add(node)
        if node.kind == "match":
            return tuple(reached), True
        if node.kind == "take":
            if node.set in sets:
                reached[node.successors[0]] = None
        elif node.kind == "fork" or (node.set in sets) == (node.kind == "see"):
            waiting += reversed(node.successors)
    return tuple(reached), False
