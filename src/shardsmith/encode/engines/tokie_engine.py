"""`tokie`, which runs both WordPiece and Unigram."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import tokie

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import to_strings
from shardsmith.encode.engines import Unsupported
from shardsmith.encode.pipeline import Pipeline, Step, kinds
from shardsmith.encode.reference import Reference

KEEP_ASCII = {"NFC", "NFD", "NFKC", "NFKD", "StripAccents"}


class Tokie:
    name = "tokie"

    def __init__(self, pipeline: Pipeline, doubtful_ids: list[int], prepare: Callable[[str], str] | None) -> None:
        """`prepare` does the steps that were taken out of the pipeline because the engine lacks them."""
        self.added_tokens: list[Step] = []
        self.doubtful_ids = doubtful_ids
        self._prepare = prepare
        with tempfile.TemporaryDirectory() as folder, _seeing_one_core():
            path = Path(folder, "tokenizer.json")
            path.write_bytes(replace(pipeline, added_tokens=[]).to_json())
            try:
                self._tokenizer = tokie.Tokenizer.from_json(str(path))
            except tokie.TokieError as error:
                raise Unsupported(f"tokie says: {error}") from error
            self.encode_strings([""])

    def encode(self, texts: Ragged) -> Ragged:
        strings = to_strings(texts)
        return self.encode_strings(list(map(self._prepare, strings)) if self._prepare else strings)

    def encode_strings(self, strings: list[str]) -> Ragged:
        return Ragged.from_lengths(*self._tokenizer.encode_batch_flat(strings, add_special_tokens=False))  # type: ignore[attr-defined]


def normalizer(pipeline: Pipeline, reference: Reference) -> Callable[[str], str]:
    """The reference's normalizer, with a short cut for ASCII where there is one."""
    steps = set(kinds(pipeline.normalizers))
    if not steps <= KEEP_ASCII | {"Lowercase"}:
        return reference.normalize
    on_ascii = str.lower if "Lowercase" in steps else str
    return lambda text: on_ascii(text) if text.isascii() else reference.normalize(text)


@contextmanager
def _seeing_one_core() -> Iterator[None]:
    """tokie has no thread setting. It counts the cores at its first call, and from then on starts a thread for each."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
