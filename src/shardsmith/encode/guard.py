"""Run a fast engine on the texts that it gets right, and the reference on the rest."""

import re
import sys
import unicodedata

import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_strings, to_arrow, to_strings
from shardsmith.encode.engines import Engine
from shardsmith.encode.pipeline import Pipeline
from shardsmith.encode.probes import PLAIN_CHARACTERS, character_probes
from shardsmith.encode.reference import Reference

UNSEEN, SAFE, ODD = range(3)


class Guard:
    def __init__(self, engine: Engine, reference: Reference, pipeline: Pipeline) -> None:
        self.engine = engine
        self._reference = reference
        # Each code point is probed when a text first holds it: all of them would take a minute.
        self._verdicts = np.full(sys.maxunicode + 1, UNSEEN, np.uint8)
        self._verdicts[list(map(ord, PLAIN_CHARACTERS))] = SAFE
        tokens = [token for token in pipeline.matched_tokens if token not in engine.added_tokens]
        self._normalizes = bool(pipeline.normalizers)
        spellings = {spell(token["content"]) for token in tokens for spell in (str, reference.normalize)}
        self._spellings = "|".join(map(re.escape, sorted(spellings))) if tokens else None

    def encode(self, texts: Ragged) -> tuple[Ragged, np.ndarray]:
        """The ids, and which texts went to the reference."""
        ids = self.engine.encode(texts)
        routed = self._hold_odd_characters(texts)
        if self._spellings is not None:
            routed |= self._may_spell_added_tokens(texts, self._spellings)
        if self.engine.doubtful_ids:
            routed |= ids.count(np.flatnonzero(np.isin(ids.values, self.engine.doubtful_ids))) > 0
        if routed.any():
            rows, order = np.flatnonzero(routed), np.arange(len(texts))
            order[rows] = len(texts) + np.arange(len(rows))
            ids = Ragged.concatenate([ids, self._reference.encode(texts.take(rows))]).take(order)
        return ids, routed

    def _hold_odd_characters(self, texts: Ragged) -> np.ndarray:
        unusual = _unusual_bytes(texts.values)
        data = texts.values[unusual]
        codes = np.frombuffer(data.tobytes().decode().encode("utf-32-le"), np.uint32)
        verdicts = self._verdicts[codes]
        if (verdicts == UNSEEN).any():
            self._probe(np.flatnonzero(np.bincount(codes[verdicts == UNSEEN])))
            verdicts = self._verdicts[codes]
        if not (verdicts == ODD).any():
            return np.zeros(len(texts), bool)
        starts = np.flatnonzero(unusual)[data & 0xC0 != 0x80]
        return texts.count(starts[verdicts == ODD]) > 0

    def _probe(self, codes: np.ndarray) -> None:
        characters = [character for character in map(chr, codes.tolist()) if not _is_recent(character)]
        probes = from_strings([probe for character in characters for probe in character_probes(character)])
        wrong = differences(self.engine.encode(probes), self._reference.encode(probes)).reshape(-1, 2).any(axis=1)
        safe = np.array(list(map(ord, characters)), np.int64)[~wrong]
        self._verdicts[codes] = np.where(np.isin(codes, safe), SAFE, ODD)

    def _may_spell_added_tokens(self, texts: Ragged, spellings: str) -> np.ndarray:
        import pyarrow.compute as pc

        def spelled(candidates: Ragged) -> np.ndarray:
            return np.from_dlpack(pc.match_substring_regex(to_arrow(candidates), spellings).cast("uint8")).astype(bool)

        found = spelled(texts)
        if self._normalizes:
            found |= spelled(from_strings(list(map(self._reference.normalize, to_strings(texts)))))
        return found


def differences(ids: Ragged, expected: Ragged) -> np.ndarray:
    """For each row, whether the two differ."""
    differ = ids.lengths != expected.lengths
    rows = np.flatnonzero(~differ)
    ids, expected = ids.take(rows), expected.take(rows)
    differ[rows] = ids.count(np.flatnonzero(ids.values != expected.values)) > 0
    return differ


def _unusual_bytes(data: np.ndarray) -> np.ndarray:
    """The bytes of all but the plain characters."""
    unusual = data - np.uint8(ord(" ")) > ord("~") - ord(" ")
    for whitespace in b"\t\n\r":
        unusual &= data != whitespace
    return unusual


def _is_recent(character: str) -> bool:
    """Engines follow different editions of Unicode, and no probe of one character shows what a new mark fuses with."""
    category = unicodedata.category(character)
    return category == "Cn" or (category[0] == "M" and character > "\uffff")
