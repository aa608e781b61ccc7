"""BPE, on `gigatoken`."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count

import gigatoken
import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_arrow, from_strings, to_arrow, to_bytes, to_strings
from shardsmith.encode.engines import Unsupported, require
from shardsmith.encode.pipeline import Pipeline, Step, kinds
from shardsmith.encode.reference import Reference
from shardsmith.tokenizer.byte_level import BYTE_OF

# The batch call imports `awkward`, which takes as long as this many single calls.
MANY_TEXTS = 50_000


def load(pipeline: Pipeline, reference: Reference) -> "Gigatoken":
    model = pipeline.model
    require(not (model["continuing_subword_prefix"] or model["end_of_word_suffix"]), "word prefixes or suffixes")
    if model["byte_fallback"]:
        _require_sentencepiece_steps(pipeline)
        return Gigatoken(replace(pipeline, added_tokens=[]), [])
    splits_like_bert = kinds(pipeline.pre_tokenizers) == ["BertPreTokenizer", "ByteLevel"]
    if splits_like_bert:
        byte_level = pipeline.pre_tokenizers[-1]
        require(byte_level["add_prefix_space"] and not pipeline.matched_tokens, "an unusual pre-tokenizer")
        pipeline = replace(pipeline, normalizers=[], pre_tokenizers=[{**byte_level, "add_prefix_space": False}])
    _require_byte_level_steps(pipeline)
    # The engine insists on all 256 bytes, so stand-ins take the place of any that are missing.
    size = max(max(model["vocab"].values()), *(token["id"] for token in pipeline.added_tokens), 0) + 1
    stand_ins = dict(zip((chr(code) for code in BYTE_OF if chr(code) not in model["vocab"]), count(size)))
    model = {**model, "vocab": {**model["vocab"], **stand_ins}}
    pipeline = replace(pipeline, model=model, added_tokens=_plain_tokens(pipeline))
    return Gigatoken(pipeline, list(stand_ins.values()), partial(_bert_words, reference) if splits_like_bert else None)


def _bert_words(reference: Reference, texts: Ragged) -> Ragged:
    """Normalize, and put one space before each of BERT's words. The engine can do neither."""
    import pyarrow.compute as pc

    words = to_arrow(from_strings([" " + reference.normalize(text) for text in to_strings(texts)]))
    for pattern, replacement in ((r"[\pP[:punct:]]", r" \0 "), (r"\s\s+|[^\S ]", " "), (" $", "")):
        words = pc.replace_substring_regex(words, pattern, replacement)
    return from_arrow(words)


def _require_byte_level_steps(pipeline: Pipeline) -> None:
    require(kinds(pipeline.normalizers) in ([], ["NFC"]), "a normalizer other than NFC")
    require(kinds(pipeline.pre_tokenizers)[-1:] == ["ByteLevel"], "no byte-level pre-tokenizer")
    *splits, byte_level = pipeline.pre_tokenizers
    require(
        all("Regex" in step.get("pattern", {}) and step["behavior"] == "Isolated" for step in splits)
        and byte_level["use_regex"] != bool(splits)
        and not (splits and byte_level["add_prefix_space"]),
        "an unusual pre-tokenizer",
    )


def _require_sentencepiece_steps(pipeline: Pipeline) -> None:
    require(set(kinds(pipeline.normalizers)) <= {"Prepend", "Replace"}, "byte fallback and a normalizer")
    require(kinds(pipeline.pre_tokenizers) in ([], ["Metaspace"]), "byte fallback and an unusual pre-tokenizer")


def _plain_tokens(pipeline: Pipeline) -> list[Step]:
    """The runs of spaces that tokenizers for code add, which are too common to leave to the reference."""
    return [
        token
        for token in pipeline.matched_tokens
        if not token["content"].strip(" \t\n")
        and token["normalized"]
        and not (token["lstrip"] or token["rstrip"] or token["single_word"])
    ]


class Gigatoken:
    name = "gigatoken"

    def __init__(
        self, pipeline: Pipeline, doubtful_ids: list[int], prepare: Callable[[Ragged], Ragged] | None = None
    ) -> None:
        self._prepare = prepare
        self.added_tokens = pipeline.added_tokens
        self.doubtful_ids = doubtful_ids
        self._in_use = threading.Lock()  # its cache of words allows one caller at a time
        try:
            self._tokenizer = gigatoken.Tokenizer.from_json(pipeline.to_json())
        except (RuntimeError, ValueError) as error:
            raise Unsupported(f"gigatoken says: {str(error).splitlines()[0]}") from error

    def encode(self, texts: Ragged) -> Ragged:
        encoded = to_bytes(to_arrow(self._prepare(texts) if self._prepare else texts))
        with self._in_use:
            if len(encoded) >= MANY_TEXTS:
                layout = self._tokenizer.encode_batch(encoded, parallel=False).layout
                return Ragged(np.asarray(layout.content.data), np.asarray(layout.offsets.data, np.int64))
            rows = list(map(self._tokenizer.backend.encode, encoded))
        return Ragged.from_lengths(np.concatenate([np.empty(0, np.uint32), *rows]), list(map(len, rows)))
