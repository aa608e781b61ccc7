"""The choice of copies, on made-up draws and sizes."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from shardsmith.core.cutoff import cutoff
from shardsmith.mix.copies import choose_copies

# Draws that are equal, that differ only in their last bits, and that lie at the ends of the range.
DRAWS = st.integers(0, 2**64 - 1) | st.sampled_from([0, 1, 2**48, 2**48 + 1, 2**63 + 2**16, 2**64 - 2, 2**64 - 1])
DOCUMENTS = st.lists(st.tuples(DRAWS, st.integers(0, 3) | st.integers(1, 10_000)), min_size=1, max_size=40).filter(
    lambda documents: any(size for _, size in documents)
)


def in_chunks(documents):
    draws, sizes = (np.array(column, np.uint64) for column in zip(*documents, strict=True))
    return lambda: zip(np.array_split(draws, 3), np.array_split(sizes.astype(np.float32), 3), strict=True)


@settings(max_examples=60)
@given(DOCUMENTS, st.floats(0, 1))
def test_the_cutoff_is_that_of_a_sort(documents, part):
    wanted = part * sum(size for _, size in documents)
    last, below, tied = cutoff(in_chunks(documents), wanted)
    assert below == sum(size for draw, size in documents if draw < last) <= wanted <= below + tied
    assert tied in (0, sum(size for draw, size in documents if draw == last))


@settings(max_examples=60)
@given(DOCUMENTS, st.floats(0.001, 3), st.floats(0, 0.3), st.booleans())
def test_copies_meet_the_part_and_never_shrink_as_it_grows(documents, repeats, step, can_cut):
    sizes, stored = np.array([size for _, size in documents]), []
    for passes in (repeats, repeats + step):
        wanted, copies, tokens = passes * sizes.sum(), [], 0
        for (counts, cut), chunk_tokens in choose_copies(in_chunks(documents), sizes.sum(), wanted, can_cut):
            copies.append(counts.astype(float))
            if cut:
                assert can_cut and counts[cut[0]] > 0
                copies[-1][cut[0]] -= 1 - cut[1]
            tokens += chunk_tokens
        stored.append(np.concatenate(copies))
        assert np.isclose(tokens, stored[-1] @ sizes) and tokens > 0
        assert abs(tokens - wanted) <= (0.00501 * wanted if can_cut else max(sizes.max(), 0.00101 * wanted))
        assert np.floor(passes - 1e-9) <= stored[-1][sizes > 0].min() <= stored[-1].max() <= np.ceil(passes + 1e-9)
    assert (stored[0] <= stored[1] + 1e-9).all()


def test_a_small_edit_seldom_moves_the_sample():
    rng = np.random.default_rng(0)
    draws, sizes = rng.integers(2**64, size=50_000, dtype=np.uint64), rng.integers(1, 200, 50_000).astype(np.float32)

    def sample(size):
        ((copies, _),) = choose_copies(lambda: [(draws[:size], sizes[:size])], sizes[:size].sum(), 2e6, True)
        return copies.counts[:49_000].tobytes()

    assert len({sample(size) for size in range(49_980, 50_000)}) <= 2
