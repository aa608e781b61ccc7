"""Choose the copies of a source's documents that add up to its part of the budget.

The source is stored in whole passes, and then in a last one that takes documents in the order of their draws. So a
larger part only adds copies.
"""

from collections.abc import Iterator

import numpy as np

from shardsmith.core.cutoff import Chunks, cutoff
from shardsmith.store.mixture import Copies

# Both are shares of the source's part. The slack lets an edit leave the sample of the other chunks as it is. If no
# source misses its part by more than half a percent, then the budget and every share hold within one.
SLACK = 0.001
MOST_MISS = 0.005


def choose_copies(chunks: Chunks, available: float, wanted: float, can_cut: bool) -> Iterator[tuple[Copies, float]]:
    """For each chunk, the copies and the tokens that they hold. A document of size 0 gets none.

    `available` is the size of all documents. With `can_cut`, one that is too long to take or to leave is cut short.
    """
    passes, rest = divmod(wanted, available)
    last_draw, taken, tied = cutoff(chunks, rest, SLACK * wanted)
    missing = rest - taken if tied else 0
    for draws, sizes in chunks():
        counts = ((draws < last_draw) + int(passes)) * (sizes > 0)
        cut, cut_off = None, 0.0
        # Equal texts have one draw, so they are taken in the order of the source.
        ties = np.flatnonzero((draws == last_draw) & (sizes > 0)) if missing > 0 else ()
        for row in ties:
            size = float(sizes[row])
            if can_cut and min(missing, size - missing) > MOST_MISS * wanted:
                cut, cut_off = (int(row), missing / size), size - missing
            # However little is wanted, a source is not left out.
            if cut or missing >= size / 2 or missing == wanted:
                counts[row] += 1
            missing -= size
            if missing <= 0:
                break
        yield Copies(counts, cut), float(counts @ sizes.astype(np.float64)) - cut_off
