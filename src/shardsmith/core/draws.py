"""Seeded random numbers that belong to a document, wherever it stands in the corpus."""

import numpy as np
import xxhash


def draws(hashes: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """A uniform uint64 for each 128-bit hash, independent of those for any other seed or purpose."""
    mixed = hashes[:, 0] ^ np.uint64(xxhash.xxh3_64_intdigest(purpose.encode(), seed))
    # The SplitMix64 finalizer: each bit of the salt changes every bit of the result.
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
