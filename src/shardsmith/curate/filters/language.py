"""Keep documents in some languages, as the `eldc` package tells them apart."""

import numpy as np

from shardsmith.curate.sieve import Sieve

# The detector reads 1,000 bytes at most. A page often opens with menus, so a longer text gives it three samples.
READ_BYTES = 1000
SAMPLE_BYTES = 332


def apply(sieve: Sieve, languages: list[str]) -> None:
    import eldc

    eldc.init()
    failing = np.zeros(len(sieve.texts), bool)
    for row in sieve.rows.tolist():
        failing[row] = eldc.detect(_sample(sieve.texts[row])) not in languages
    sieve.drop("language", failing)


def _sample(text: np.ndarray) -> str:
    if len(text) <= READ_BYTES:
        sample = text.tobytes()
    else:
        starts = (len(text) * sixth // 6 - SAMPLE_BYTES // 2 for sixth in (1, 3, 5))
        sample = b" ".join(text[start : start + SAMPLE_BYTES].tobytes() for start in starts)
    # A sample can start or end inside a character, and the detector would stop at a NUL.
    return sample.decode(errors="ignore").replace("\0", " ")
