"""The `tokenizers` library, which `transformers` itself runs. Its ids are right by definition."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tokenizers

from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import batches, to_strings
from shardsmith.encode.pipeline import Pipeline, Step

BATCH_BYTES = 1 << 20  # the library takes over 100 bytes of memory for each byte of text
NO_MODEL = {"type": "WordLevel", "vocab": {}, "unk_token": ""}


class Reference:
    name = "tokenizers"

    def __init__(self, pipeline: Pipeline) -> None:
        # Dropout would make the ids random.
        model = {**pipeline.model, "dropout": None}
        if model["type"] == "Unigram":
            self.tokenizer = _load_unigram(pipeline)
        else:
            self.tokenizer = tokenizers.Tokenizer.from_buffer(replace(pipeline, model=model).to_json())
        normalizer = self.tokenizer.normalizer
        self.normalize = normalizer.normalize_str if normalizer else str

    def encode(self, texts: Ragged) -> Ragged:
        return Ragged.concatenate([self._encode(to_strings(batch)) for batch in batches(texts, BATCH_BYTES)])

    def _encode(self, strings: list[str]) -> Ragged:
        try:
            encodings = self.tokenizer.encode_batch_fast(strings, add_special_tokens=False)
        except Exception as error:  # the library has no narrower type
            raise UserError(f"tokenizer: it cannot encode some text ({error}). Repair or replace it.") from error
        return Ragged.from_lists([encoding.ids for encoding in encodings], np.uint32)


def normalizer_of(step: Step) -> Callable[[str], str]:
    return Reference(Pipeline([step], [], NO_MODEL, [])).normalize


def _load_unigram(pipeline: Pipeline) -> tokenizers.Tokenizer:
    """Pass the scores as numbers. The library's JSON parser can be one bit off, which changes how ties are broken."""
    model = pipeline.model
    empty = replace(pipeline, model=NO_MODEL, added_tokens=[])
    tokenizer = tokenizers.Tokenizer.from_buffer(empty.to_json())
    tokenizer.model = tokenizers.models.Unigram(
        list(map(tuple, model["vocab"])), model["unk_id"], model["byte_fallback"]
    )
    options = [{key: value for key, value in token.items() if key != "id"} for token in pipeline.added_tokens]
    tokenizer.add_tokens([tokenizers.AddedToken(**token) for token in options])
    return tokenizer
