"""Turn a stored row back into text, with each stretch marked by what a model is to do with it."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from tokenizers import Tokenizer, models

from shardsmith.core.ragged import Rows
from shardsmith.rows.builder import RowBuilder

# A character made of tokens of several kinds takes the last of them in this list.
KINDS = ("text", "special", "trained", "unchanged", "masked", "random")
TEXT, SPECIAL, RANDOM = (KINDS.index(kind) for kind in ("text", "special", "random"))


class Fragment(NamedTuple):
    kind: str
    text: str  # as it was before masking
    stand_in: str = ""  # for `random`, what the model sees in its place


class DecodedRow(NamedTuple):
    fragments: list[Fragment]
    ids: int  # in the stored inputs, less padding
    masked: int
    trained: int  # only where labels single out some of the inputs
    padding: int
    left_out: int  # tokens after the last fragment


class Decoder:
    """A tokenizer's pieces and its decoder. Its model, which takes most of the time to load, is left unbuilt."""

    def __init__(self, tokenizer_folder: Path) -> None:
        saved = orjson.loads((tokenizer_folder / "tokenizer.json").read_bytes())
        entries = saved["model"]["vocab"]
        if isinstance(entries, dict):
            self.pieces = dict(zip(entries.values(), entries, strict=True))
        else:  # Unigram lists its pieces, each with a score
            self.pieces = {token: piece for token, (piece, _) in enumerate(entries)}
        self.pieces.update((token["id"], token["content"]) for token in saved["added_tokens"])
        shell = orjson.loads(Tokenizer(models.BPE()).to_str()) | {"decoder": saved["decoder"]}
        self.decoder = Tokenizer.from_buffer(orjson.dumps(shell)).decoder

    def decode(self, ids: list[int]) -> str:
        pieces = [self.pieces.get(token, f"<id {token}?>") for token in ids]
        return self.decoder.decode(pieces) if self.decoder and pieces else " ".join(pieces)

    def units(self, ids: list[int]) -> Iterator[tuple[slice, str]]:
        """The fewest tokens at a time that make whole characters, and their text."""
        before = start = 0
        for stop in range(1, len(ids) + 1):
            # A token's spacing depends on what comes before it, so that is decoded along with it.
            text = self.decode(ids[before:stop])
            if stop == len(ids) or not text.endswith("\ufffd"):
                yield slice(start, stop), text[len(self.decode(ids[before:start])) :]
                before, start = start, stop


def decode_row(row: Rows, builder: RowBuilder, decoder: Decoder, most_tokens: int) -> DecodedRow:
    """`row` holds one row, as it is stored."""
    unpadded = builder.unpad(row)
    inputs, restored = unpadded["input_ids"].values, builder.restore(unpadded)
    ids, shown = restored.ids.values[:most_tokens], inputs[:most_tokens]
    kinds = np.where(np.isin(ids, builder.vocabulary.special), SPECIAL, TEXT)
    marks = builder.marks(unpadded, restored)
    for name, is_marked in marks.items():
        kinds[is_marked[:most_tokens]] = KINDS.index(name)

    fragments = []
    for kind, run in groupby(decoder.units(ids.tolist()), key=lambda unit: kinds[unit[0]].max()):
        places, texts = zip(*run, strict=True)
        text = "".join(texts)
        # The space before a word is not highlighted with it.
        if kind != TEXT and text.startswith(" ") and text.strip():
            fragments.append(Fragment("text", " "))
            text = text[1:]
        stand_in = decoder.decode(shown[places[0].start : places[-1].stop].tolist()) if kind == RANDOM else ""
        fragments.append(Fragment(KINDS[kind], text, stand_in.strip()))
    padding = len(row["input_ids"].values) - len(inputs)
    masked, trained = (int(np.count_nonzero(marks.get(kind, False))) for kind in ("masked", "trained"))
    return DecodedRow(fragments, len(inputs), masked, trained, padding, len(restored.ids.values) - len(ids))
