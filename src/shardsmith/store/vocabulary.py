"""What objectives, collators and exports need to know of a tokenizer, without loading it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from shardsmith.store.files import read_json, write_json

FILE_NAME = "shardsmith_vocabulary.json"


@dataclass(frozen=True)
class Vocabulary:
    size: int  # one more than the largest id
    pad: int | None
    bos: int | None
    eos: int | None  # the separator, for a tokenizer such as BERT's that has no EOS
    unk: int | None
    mask: int | None
    prefix: list[int]  # what the tokenizer itself puts before a text...
    suffix: list[int]  # ...and after it
    special: list[int]  # every special id, the unknown token and the sentinels included
    sentinels: list[int]  # <extra_id_0>, <extra_id_1>, ... in that order
    sentence_ends: list[int]  # tokens that end a sentence
    # Two bit masks over the ids, in hex. A token continues a word if it is in the first, and the one before it is in
    # the second.
    word_continuations: str
    word_parts: str
    max_length: int | None = None  # the longest row that the tokenizer's model takes, if it says; format 1 lacks it
    folder: Path | None = field(default=None, compare=False)  # the tokenizer that it was loaded from; never saved

    @classmethod
    def load(cls, tokenizer_folder: Path) -> Vocabulary:
        return cls(**read_json(tokenizer_folder / FILE_NAME), folder=tokenizer_folder)

    def save(self, tokenizer_folder: Path) -> None:
        saved = {name: value for name, value in asdict(self).items() if name != "folder"}
        write_json(tokenizer_folder / FILE_NAME, saved)

    def ids_of(self, texts: list[str]) -> list[list[int]]:
        """Tokenize a few texts from the config, in which special tokens count as such. This loads the tokenizer."""
        from tokenizers import Tokenizer

        assert self.folder, "only a vocabulary that was loaded knows its tokenizer"
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        return [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]

    @property
    def id_type(self) -> np.dtype:
        return np.dtype(np.uint16 if self.size <= 2**16 else np.int32)

    @property
    def label_type(self) -> np.dtype:
        """Labels also hold -100."""
        return np.dtype(np.int16 if self.size <= 2**15 else np.int32)

    @property
    def filler(self) -> int:
        """The id that pads a row. It may be a real token too, so padding is known by position alone."""
        return next((token for token in (self.pad, self.eos) if token is not None), 0)

    @cached_property
    def continues_word(self) -> np.ndarray:
        return self._unpack(self.word_continuations)

    @cached_property
    def is_word_part(self) -> np.ndarray:
        return self._unpack(self.word_parts)

    def _unpack(self, bits: str) -> np.ndarray:
        return np.unpackbits(np.frombuffer(bytes.fromhex(bits), np.uint8), count=self.size).astype(bool)
