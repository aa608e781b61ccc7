"""Cut texts at the matches of a pattern."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from tokenizers import Regex, normalizers

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.encode.engine.patterns import Pattern, State, advance, always_matches, is_never_crossed
from shardsmith.encode.engine.stages import Encode, require
from shardsmith.encode.engine.utf8 import (
    MET,
    bytes_of,
    character_table,
    cut_where,
    extract,
    met_characters,
    read_character,
    unsigned,
)

Members = Callable[[str, list[str]], set[str]]  # which of these characters are in the set that is spelled so

MOST_STATES = 2000
END_OF_TEXT = 0  # the class that is in no set
# What a step does besides changing the state. STUCK means that the matcher has read too far and must go back.
CUT, MATCH_ENDS, STUCK = 1, 2, 4
BEHAVIORS = ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext")


@dataclass(frozen=True)
class Parts:
    texts: Ragged  # the matches and the gaps between them, in order
    firsts: np.ndarray  # for each text its first part, and then the number of parts
    starts_gap: np.ndarray  # a flag for each byte

    @property
    def is_match(self) -> np.ndarray:
        return ~self.starts_gap[self.texts.offsets[:-1]]


def regex_members(spelling: str, characters: list[str]) -> set[str]:
    return set(characters).difference(_remover(spelling).normalize_str("".join(characters)))


@cache
def _remover(spelling: str) -> normalizers.Replace:
    return normalizers.Replace(Regex(spelling), "")


class Matcher:
    """Characters that are in the same sets form a class, and the tables have a step for each state and class."""

    def __init__(self, pattern: str, members: Members = regex_members) -> None:
        self._pattern, self._members = Pattern(pattern), members
        self._class_of = character_table()
        self._classes: dict[frozenset[str], int] = {frozenset(): END_OF_TEXT}
        self._advance = cache(advance)
        self._learn_characters()
        self._build_tables()

    def split(self, texts: Ragged) -> Parts:
        while True:
            is_cut, starts_gap = np.zeros((2, len(texts.values) + 1), bool)
            tables = self._class_of, self._targets, self._actions
            if _split(bytes_of(texts), texts.offsets, *tables, is_cut, starts_gap):
                return Parts(*cut_where(texts, is_cut), starts_gap)
            known = len(self._classes)
            self._learn_characters()
            if len(self._classes) > known:
                self._build_tables()

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """For ASCII: the pairs of characters that no match reads across, and the characters that are never in a gap."""
        classes, of_ascii = list(self._classes), self._class_of[:128]
        never_crossed = np.array(
            [[is_never_crossed(self._pattern, left, right) for right in classes] for left in classes]
        )
        starts_match = np.array([always_matches(self._pattern, sets) for sets in classes])
        return never_crossed[np.ix_(of_ascii, of_ascii)], starts_match[of_ascii]

    def _learn_characters(self) -> None:
        characters = met_characters(self._class_of)
        members = {spelling: self._members(spelling, characters) for spelling in self._pattern.sets}
        for character in characters:
            sets = frozenset([spelling for spelling, found in members.items() if character in found])
            self._class_of[ord(character)] = self._classes.setdefault(sets, len(self._classes))

    def _build_tables(self) -> None:
        """A state is known by where its steps begin in the tables, so the start is 0."""
        start = self._pattern.start
        states: list[State] = [start]
        places, targets, actions = {start: 0}, [], []
        for state in states:
            for sets in self._classes:
                target, match_ends = self._advance(state, sets)
                action = MATCH_ENDS if match_ends else 0
                if match_ends and not target:
                    # The usual way for a match to end: this character starts the next one, in the same step.
                    target = self._advance(start, sets)[0]
                    action |= CUT if target else 0
                if target and target not in places:
                    places[target] = len(states) * len(self._classes)
                    states.append(target)
                targets.append(places.get(target, 0))
                actions.append(action if target else action | STUCK)
            require(len(states) <= MOST_STATES, "a pattern with too many states")
        self._targets, self._actions = np.array(targets, np.uint32), np.array(actions, np.uint8)


@kernel(allocates=False)
def _split(
    data: np.ndarray,
    offsets: np.ndarray,
    class_of: np.ndarray,
    targets: np.ndarray,
    actions: np.ndarray,
    is_cut: np.ndarray,
    starts_gap: np.ndarray,
) -> bool:
    """Set the flags of the last two. Return false if an unseen character makes them void."""
    all_seen = True
    for row in range(len(offsets) - 1):
        position, stop = offsets[row], offsets[row + 1]
        gap_end = -1
        while position < stop:
            state, match_end = unsigned(0), position
            is_cut[position] = True
            while True:
                if position == stop:
                    if actions[state + unsigned(END_OF_TEXT)] & MATCH_ENDS:
                        match_end = stop
                    break
                code, width = read_character(data, position)
                character_class = class_of[unsigned(code)]
                if width > 1 and character_class >= MET:
                    class_of[code], character_class, all_seen = MET, class_of[0], False
                step = state + unsigned(character_class)
                action = actions[step]
                match_end = position if action & MATCH_ENDS else match_end
                if action & STUCK:
                    break
                is_cut[unsigned(position)] |= action & CUT != 0
                state = unsigned(targets[step])
                position += width
            position = match_end
            if position < stop and is_cut[position]:  # nothing matched since the last cut
                is_cut[position] = starts_gap[position] = position != gap_end
                position += read_character(data, position)[1]
                while position < stop and data[position] < 0x80 and actions[class_of[data[position]]] & STUCK:
                    position += 1
                gap_end = position
    return all_seen


class Split:
    """A stage that acts as the reference's `Split` does."""

    def __init__(self, matcher: Matcher, behavior: str = "Isolated", invert: bool = False) -> None:
        require(behavior in BEHAVIORS, f"a pre-tokenizer whose behavior is {behavior}")
        self.matcher, self.behavior, self._invert = matcher, behavior, invert

    def __call__(self, then: Encode, texts: Ragged) -> Ragged:
        parts = self.matcher.split(texts)
        words, firsts = (parts.texts, parts.firsts) if self.behavior == "Isolated" else self._remove_or_merge(parts)
        ids = then(words)
        return Ragged(ids.values, ids.offsets[firsts])

    def _remove_or_merge(self, parts: Parts) -> tuple[Ragged, np.ndarray]:
        is_match = parts.is_match != self._invert
        if self.behavior == "Removed":
            if not is_match.any():
                return parts.texts, parts.firsts
            kept = np.flatnonzero(~is_match)
            offsets = parts.texts.offsets
            return extract(parts.texts, offsets[kept], offsets[kept + 1]), np.searchsorted(kept, parts.firsts)
        before, after = is_match[:-1], is_match[1:]
        stays_cut = np.ones(len(is_match) + 1, bool)
        stays_cut[1:-1] = (before | ~after) if self.behavior == "MergedWithPrevious" else (~before | after)
        stays_cut[parts.firsts] = True
        kept = np.flatnonzero(stays_cut)
        return Ragged(parts.texts.values, parts.texts.offsets[kept]), np.searchsorted(kept, parts.firsts)


def escape(text: str) -> str:
    """A pattern that matches just this text. It may also stand between brackets."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)
