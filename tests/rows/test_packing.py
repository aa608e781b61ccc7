from bisect import bisect_left, insort
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.core.ragged import Ragged
from shardsmith.rows.packing import best_fit
from shardsmith.rows.pieces import Pieces
from shardsmith.rows.span_loops import choose


def free_room_one_piece_at_a_time(sizes, room):
    free = []
    for size in sorted(sizes, reverse=True):
        tightest = bisect_left(free, size)
        insort(free, (free.pop(tightest) if tightest < len(free) else room) - size)
    return free


@given(st.lists(st.integers(1, 6) | st.integers(1, 40), max_size=200))
def test_best_fit_equals_the_textbook_algorithm(sizes):
    plan = best_fit(Pieces.of_documents(np.arange(len(sizes)), np.array(sizes, np.int64), np.arange(len(sizes))), 40)
    assert sorted(plan.pieces.starts) == list(range(len(sizes)))
    free = 40 - Ragged(plan.pieces.sizes, plan.offsets).sums()
    assert sorted(free) == free_room_one_piece_at_a_time(sizes, 40)


@pytest.mark.parametrize("count", [2, 3])
def test_every_choice_is_equally_likely(count):
    rows, rng, times = 20_000, np.random.default_rng(0), Counter()
    taken, chosen = np.zeros(5, np.uint8), np.empty(6, np.int64)
    for _ in range(rows):
        choose.interpreted(5, count, taken, chosen, rng)
        times[tuple(chosen[:count].tolist())] += 1
    assert len(times) == 10
    assert all(seen == pytest.approx(rows / 10, rel=0.08) for seen in times.values())


@given(st.lists(st.lists(st.integers(0, 9), max_size=60), max_size=12), st.randoms())
def test_ragged_operations_equal_those_on_lists(rows, rng):
    ragged = Ragged.from_lists(rows)
    order = np.array(rng.sample(range(len(rows)), len(rows)), np.int64)
    picked = [rows[row] for row in order]
    assert ragged.take(np.tile(order, 2)).tolist() == picked * 2
    assert Ragged.from_ranges(ragged.values, ragged.offsets[order], ragged.lengths[order]).tolist() == picked
    twice = np.tile(order, 2)
    assert Ragged.from_ranges(ragged.values, ragged.offsets[twice], ragged.lengths[twice]).tolist() == picked * 2
    assert ragged.sums().tolist() == [sum(row) for row in rows]
    assert ragged.heads(np.minimum(ragged.lengths, 30)).tolist() == [row[:30] for row in rows]
    assert ragged.wrap([10, 11], [12]).tolist() == [[10, 11, *row, 12] for row in rows]
    assert ragged.append(10, ragged.lengths < 3).tolist() == [row + [10] * (len(row) < 3) for row in rows]
