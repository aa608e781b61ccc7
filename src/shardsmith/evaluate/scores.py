"""What is measured of a tokenizer."""

from dataclasses import astuple, dataclass
from operator import add, eq
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from shardsmith.encode.encoder import Encoder
from shardsmith.store.vocabulary import Vocabulary


@dataclass(frozen=True)
class Score:
    """Sums over documents, so that sources add up to the whole."""

    documents: int = 0
    bytes: int = 0
    tokens: int = 0
    unknown: int = 0
    round_trips: int = 0
    tokens_per_word: float = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*map(add, astuple(self), astuple(other)))

    def metrics(self) -> dict[str, float]:
        return {
            "fragmentation": round(self.tokens_per_word / self.documents, 6),
            "bytes_per_token": round(self.bytes / self.tokens if self.tokens else 0.0, 6),
            "unknown_rate": round(self.unknown / self.tokens if self.tokens else 0.0, 6),
            "round_trips": round(self.round_trips / self.documents, 6),
        }


class Contender:
    """One tokenizer of the comparison. Its ids are bare: special tokens are not counted."""

    def __init__(self, folder: Path) -> None:
        self._encoder = Encoder(folder)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._unknown = Vocabulary.load(folder).unk

    def score(self, texts: list[str]) -> Score:
        """Each text must hold a word."""
        ids = self._encoder.encode(texts)
        decoded = self._tokenizer.decode_batch(ids.tolist(), skip_special_tokens=False)
        return Score(
            documents=len(texts),
            bytes=sum(len(text.encode()) for text in texts),
            tokens=len(ids.values),
            unknown=int(np.count_nonzero(ids.values == self._unknown)),
            round_trips=sum(map(eq, texts, decoded)),
            tokens_per_word=float(np.sum(ids.lengths / [len(text.split()) for text in texts])),
        )

    def tokens(self, texts: list[str]) -> list[list[str]]:
        return [
            [str(self._tokenizer.id_to_token(token)) for token in ids] for ids in self._encoder.encode(texts).tolist()
        ]
