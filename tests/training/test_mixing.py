import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.core.errors import UserError
from shardsmith.core.mixing import shares


@pytest.mark.parametrize(
    ("sizes", "weights", "alpha", "expected"),
    [
        ([300, 100], [None, None], None, [0.75, 0.25]),
        ([300, 100], [None, None], 0, [0.5, 0.5]),
        ([32, 1], [None, None], 0.2, [2 / 3, 1 / 3]),
        ([300, 100], [1, 4], None, [0.2, 0.8]),
        ([300, 100], [0, 3], None, [0, 1]),
        ([0, 100], [9, 1], None, [0, 1]),
        ([0, 100], [None, None], 0, [0, 1]),
        ([0, 0], [None, None], None, [0, 0]),
    ],
)
def test_shares(sizes, weights, alpha, expected):
    assert shares(sizes, weights, alpha) == pytest.approx(expected)


def test_partial_weights_are_refused():
    with pytest.raises(UserError, match="give one to each"):
        shares([700, 300, 13], [0.7, 0.3, None], None)


@given(st.lists(st.integers(1, 10**13), min_size=1, max_size=8), st.floats(0, 1))
def test_alpha_only_ever_helps_the_smallest_source(sizes, alpha):
    result = shares(sizes, [None] * len(sizes), alpha)
    assert result.sum() == pytest.approx(1)
    assert result[sizes.index(min(sizes))] >= min(sizes) / sum(sizes) - 1e-12
