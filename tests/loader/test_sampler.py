import json
import tracemalloc
from collections import Counter
from itertools import islice
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith.loader.mix import SourceSize
from shardsmith.loader.permutation import permute
from shardsmith.loader.sampler import Sampler


class Sizes:
    """All that a sampler asks of a data set, for sizes that no test could build."""

    def __init__(self, partition="train", weights=None, **sources):
        self.partition, self.sources = partition, {name: SourceSize(*size) for name, size in sources.items()}
        self.source = None
        listed = [{"name": name, "weight": (weights or {}).get(name)} for name in sources]
        self.meta = {"content": "sizes", "config": {"seed": 0, "sources": listed}}

    def __len__(self):
        return sum(size.rows for size in self.sources.values())

    def lengths(self, indices):
        return indices % 17


def epoch_of(sampler, epoch=0):
    sampler.set_epoch(epoch)
    return [row for batch in sampler for row in batch]


@given(
    rows=st.integers(20, 400),
    batch_size=st.integers(1, 5),
    ranks=st.integers(1, 4),
    options=st.fixed_dictionaries({name: st.booleans() for name in ("shuffle", "by_length", "drop_last")}),
    stop=st.integers(0, 400),
)
def test_ranks_take_equal_steps_repeat_no_row_and_resume(rows, batch_size, ranks, options, stop):
    def sampler(rank):
        return Sampler(Sizes(a=(7, 70), b=(rows - 7, 999)), batch_size, rank=rank, world_size=ranks, **options)

    with patch("shardsmith.loader.sampler.WINDOW_STEPS", 8):
        batches = [list(sampler(rank)) for rank in range(ranks)]
        stopped, resumed = sampler(0), sampler(ranks - 1)
        stop %= len(stopped)
        for _ in range(stop):
            stopped.advance()
        resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
        assert list(resumed) == batches[-1][stop:]
        assert list(resumed) == batches[-1]
    assert {len(steps) for steps in batches} == {len(stopped)}
    sizes = {len(batch) for steps in batches for batch in steps}
    assert sizes <= ({batch_size} if options["drop_last"] else set(range(1, batch_size + 1)))
    seen = [row for steps in batches for batch in steps for row in batch]
    assert len(seen) == len(set(seen) & set(range(rows)))
    assert rows - len(seen) == (rows % (ranks * batch_size) if options["drop_last"] or batch_size == 1 else 0)


def test_the_order_follows_from_seed_and_epoch_and_spans_all_rows():
    data = Sizes(a=(10_000, 10_000))
    orders = [epoch_of(Sampler(data, 8, seed=seed), epoch) for seed, epoch in [(0, 0), (0, 1), (1, 0)]]
    assert orders[0] == epoch_of(Sampler(data, 8))
    correlations = np.corrcoef([*orders, range(10_000), np.roll(orders[0], 1)])
    assert np.abs(correlations - np.eye(5)).max() < 0.04
    assert epoch_of(Sampler(Sizes("valid", a=(50, 50)), 8)) == list(range(50))


def test_a_row_is_as_likely_in_one_place_as_in_another():
    places = permute(np.zeros(20_000, np.int64), 10, (0,), np.arange(20_000))
    assert np.bincount(places) == pytest.approx(2000, rel=0.08)


def test_ten_billion_rows_take_no_memory_and_resume_at_once():
    sampler = Sampler(Sizes(a=(9 * 10**9, 10**12), b=(10**9, 10**12)), 32, alpha=0.5)
    sampler.load_state_dict(sampler.state_dict() | {"step": 3 * 10**8})
    tracemalloc.start()
    rows = [row for batch in islice(sampler, 10) for row in batch]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 10**6
    assert len(set(rows)) == 320


@pytest.mark.parametrize(
    ("partition", "options", "share"),
    [
        ("train", {}, 1 / 4),
        ("valid", {}, 1 / 82),
        ("train", {"alpha": 1}, 1 / 82),
        ("train", {"alpha": 0.5}, 1 / 10),
        ("train", {"weights": {"big": 1, "small": 1}}, 1 / 2),
        ("train", {"weights": {"big": 1, "small": 0}}, 0),
    ],
)
def test_sources_are_mixed_by_tokens(partition, options, share):
    data = Sizes(partition, {"big": 3, "small": 1}, big=(8100, 81_000), small=(500, 1000))
    rows = np.array(epoch_of(Sampler(data, 16, **options)))
    small, big = 2 * (rows >= 8100).sum(), 10 * (rows < 8100).sum()
    assert len(rows) == len(data)
    assert small / (small + big) == pytest.approx(share, abs=0.001)


def test_partial_weights_are_refused_and_zero_leaves_a_source_out():
    sizes = {"a": (700, 700), "b": (300, 300), "tiny": (13, 13)}
    partial = {"a": 0.7, "b": 0.3}
    with pytest.raises(shardsmith.UserError, match=r"\['tiny'\] have none"):
        Sampler(Sizes(**sizes), 8, weights=partial)
    # As in a folder of format 1, whose config could leave some out.
    with pytest.raises(shardsmith.UserError, match="alpha=1"):
        Sampler(Sizes(weights=partial, **sizes), 8)
    assert sorted(epoch_of(Sampler(Sizes(weights=partial, **sizes), 8, alpha=1))) == list(range(1013))
    assert set(epoch_of(Sampler(Sizes(weights=partial | {"tiny": 0}, **sizes), 8))) == set(range(1000))


def test_the_rows_of_a_source_come_equally_often():
    sampler = Sampler(Sizes(big=(900, 900), small=(100, 100)), 10, alpha=0)
    times = Counter()
    for epoch in range(3):
        times.update(epoch_of(sampler, epoch))
        for source in (range(900), range(900, 1000)):
            assert np.ptp([times[row] for row in source]) <= 1


def test_a_run_resumes_on_more_ranks_with_smaller_batches():
    data = Sizes(a=(40, 40))
    one, two = Sampler(data, 8), [Sampler(data, 4, rank=rank, world_size=2) for rank in range(2)]
    one.advance()
    for sampler in two:
        sampler.load_state_dict(one.state_dict())
    assert [{*left, *right} for left, right in zip(*two, strict=True)] == [set(batch) for batch in one][1:]


def test_the_rank_is_the_one_that_torchrun_announces(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert epoch_of(Sampler(Sizes("valid", a=(6, 6)), 2)) == [1, 3, 5]


def test_mistakes_are_named():
    data = Sizes(a=(10, 10))
    with pytest.raises(shardsmith.UserError, match="seed 0, and this sampler 1"):
        Sampler(data, 2, seed=1).load_state_dict(Sampler(data, 2).state_dict())
    with pytest.raises(shardsmith.UserError, match=r"sources are \['a'\]"):
        Sampler(data, 2, weights={"b": 1})
    with pytest.raises(shardsmith.UserError, match="do not fill one step"):
        Sampler(data, 16, drop_last=True)
    with pytest.raises(shardsmith.UserError, match="`rank`"):
        Sampler(data, 2, rank=2, world_size=2)


def test_batches_of_similar_length_are_under_a_tenth_padding(built):
    def padding(**options):
        masks = [batch["attention_mask"] for batch in shardsmith.load(built("tokens").output).batches(4, **options)]
        return 1 - sum(mask.sum() for mask in masks) / sum(mask.numel() for mask in masks)

    assert padding(by_length=True) < 0.1 < 0.4 < padding()
