"""Documents to evaluate on: none has a text that the tokenizer was trained on."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from shardsmith.core.labels import TEST, TRAIN, VALID
from shardsmith.tokenizer.training.documents import StoredSource, lowest_draws
from shardsmith.tokenizer.training.sample import Portion

# Only the start of a longer document is measured, and a source stops at so many bytes.
LONGEST_DOCUMENT = 100_000
SOURCE_BYTES = 16_000_000


def seen_hashes(portions: Iterable[Portion]) -> np.ndarray:
    """The sorted hashes of the training sample. Going by hash also catches a copy in another source or partition."""
    return np.sort(np.concatenate([np.empty(0, np.uint64), *(portion.documents["hash"] for portion in portions)]))


def unseen_texts(source: StoredSource, seen: np.ndarray, count: int) -> list[str]:
    """Held-out documents, and where they are too few, train documents that the sample passed over."""

    def candidates() -> Iterator[np.ndarray]:
        for documents in source.documents(0, "evaluation"):
            unseen = np.searchsorted(seen, documents["hash"]) == np.searchsorted(seen, documents["hash"], side="right")
            documents = documents[unseen & np.isin(documents["label"], (TRAIN, VALID, TEST))]
            # The top bit puts train documents after all others.
            documents["draw"] = documents["draw"] >> 1 | (documents["label"] == TRAIN).astype(np.uint64) << 63
            documents["bytes"] = np.minimum(documents["bytes"], LONGEST_DOCUMENT)
            yield documents

    arrays = source.texts(lowest_draws(candidates(), count, SOURCE_BYTES))
    texts = (text for array in arrays for text in pc.utf8_slice_codeunits(array, 0, LONGEST_DOCUMENT).to_pylist())
    return [text for text in texts if text.split()]
