"""Feed a corpus to the fastest engine, on every core, and write raw ids: with_bare_engine.py FILE COLUMN TOKENIZER OUT

No guard, partitions, rows or masks: a floor for any pipeline on these engines.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

BLOCK = 64 * 2**20
SEPARATOR = b"<|next document|>"


def blocks(path: Path, column: str) -> Iterator[list[bytes]]:
    if path.suffix == ".csv":
        reader = pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(block_size=BLOCK),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(include_columns=[column], column_types={column: pa.binary()}),
        )
        yield from (batch[column].to_pylist() for batch in reader)
        return
    with path.open("rb") as file:
        while lines := file.readlines(BLOCK):
            yield [line.rstrip(b"\n") for line in lines]


def engine(tokenizer: Path, scratch: Path) -> Callable[[list[bytes]], np.ndarray]:
    if json.loads(tokenizer.read_bytes())["model"]["type"] == "BPE":
        import gigatoken

        bpe = gigatoken.Tokenizer(tokenizer)
        return lambda texts: bpe.encode_batch(texts).layout.content.data
    import tokie

    other = tokie.Tokenizer.from_json(str(tokenizer))

    def encode(texts: list[bytes]) -> np.ndarray:
        # Its one entry point that returns an array, and not a list of Python ints, reads files.
        scratch.write_bytes(SEPARATOR.join(texts))
        return other.encode_files([str(scratch)], SEPARATOR)[0]

    return encode


if __name__ == "__main__":
    path, column, tokenizer, out = sys.argv[1:]
    encode = engine(Path(tokenizer), Path(out, "block.txt"))
    with Path(out, "ids.bin").open("wb") as ids:
        for texts in blocks(Path(path), column):
            encode(texts).astype(np.uint16).tofile(ids)
