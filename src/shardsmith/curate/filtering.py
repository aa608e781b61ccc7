"""Run a source's `filters` over a batch of texts."""

from collections.abc import Callable, Mapping, Sequence

from shardsmith.config.curation import Filter
from shardsmith.core.cells import Cells
from shardsmith.curate.filters import c4, fineweb, gopher_quality, gopher_repetition, language, python
from shardsmith.curate.sieve import Sieve

# Each takes the sieve, and the settings under its own name in `Filter`.
BUILT_IN: dict[str, Callable[..., None]] = {
    "gopher_repetition": gopher_repetition.apply,
    "gopher_quality": gopher_quality.apply,
    "c4": c4.apply,
    "fineweb": fineweb.apply,
    "language": language.apply,
}


def apply_filters(
    sieve: Sieve, filters: Sequence[Filter], columns: Mapping[str, Cells], place_of: Callable[[int], str]
) -> None:
    for entry in filters:
        # `c4` edits dropped texts too, so it runs even when none is left.
        if not sieve.kept.any() and not entry.c4:
            continue
        if entry.python:
            python.apply(sieve, entry, columns, place_of)
        else:
            BUILT_IN[entry.name](sieve, getattr(entry, entry.name))
