"""Text to bare ids."""

import os
from collections import Counter
from pathlib import Path

import orjson
import pyarrow as pa
import tokenizers

from shardsmith.ragged import Ragged
from shardsmith.tokenizer.vocabulary import Vocabulary


class Encoder:
    def __init__(self, tokenizer_folder: Path, engine: str = "auto", parse_special_tokens: bool = False) -> None:
        self.vocabulary = Vocabulary.load(Path(tokenizer_folder))
        self.engine = "tokenizers"
        self.documents: Counter[str] = Counter()
        spec = orjson.loads((Path(tokenizer_folder) / "tokenizer.json").read_bytes())
        if not parse_special_tokens and spec["model"]["type"] == "Unigram":
            for token in spec["added_tokens"]:
                if token["special"] and token["id"] < len(spec["model"]["vocab"]):
                    token["content"] = spec["model"]["vocab"][token["id"]][0] = os.urandom(8).hex()
        self._reference = tokenizers.Tokenizer.from_buffer(orjson.dumps(spec))
        self._reference.encode_special_tokens = not parse_special_tokens

    def encode(self, texts: pa.Array | pa.ChunkedArray | list[str]) -> Ragged:
        strings = texts if isinstance(texts, list) else texts.to_pylist()
        self.documents[self.engine] += len(strings)
        encodings = self._reference.encode_batch_fast(strings, add_special_tokens=False)
        return Ragged.from_lists([encoding.ids for encoding in encodings], self.vocabulary.id_type)
