"""Counts of held-out documents, `group_by` for each source, and the documented way to keep validation fixed."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml
from pydantic import ValidationError
from support.corpus import REPOSITORY, documents
from support.exporting import Exporter
from support.labelling import label_files, numbered

from shardsmith.config.partition import Partition
from shardsmith.core.errors import UserError


@pytest.fixture
def label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *sources, **options: label_files(tmp_path, list(sources), **options)[0]


def records(path, texts, **keys):
    """A source in which record `i` has the `host` and the `site` `i % 50`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows = ({"text": text, "host": f"h{number % 50}", "site": f"h{number % 50}"} for number, text in enumerate(texts))
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {"path": path, **keys}


def sizes(pairs):
    return Counter(side for _, side in pairs)


def hosts_on(side, pairs):
    return {number % 50 for number, (_, found) in enumerate(pairs) if found == side}


def test_counts_are_exact_and_a_larger_one_only_adds(label):
    source = records("a.jsonl", numbered(3000))
    few = label(source, partition={"valid": 2, "test": 777})
    assert sizes(few) == {"valid": 2, "test": 777, "train": 2221}
    more = label(source, partition={"valid": 1000, "test": 0.3})
    assert sizes(more)["valid"] == 1000 and {pair for pair in few if pair[1] != "train"} < set(more)


@pytest.mark.parametrize("dedup", [True, "near"])
def test_documents_are_counted_after_filters_copies_and_leaks(label, dedup):
    texts = [f"text {number} has {number} words in place {number}" for number in range(1000)]
    source = records("a.jsonl", texts + texts[:600], where={"host": {"not": ["h1", "h2"]}})
    exam = records("exam.jsonl", texts[300:800], partition="test")
    assert sizes(label(source, exam, dedup=dedup, partition={"valid": 123}))["valid"] == 123


def test_a_count_comes_as_near_as_groups_and_equal_texts_allow(label):
    source = records("a.jsonl", numbered(1000))
    for count, expected in ((3, 20), (109, 100), (111, 120)):
        assert sizes(label(source, partition={"valid": count, "group_by": "host"}))["valid"] == expected
    assert sizes(label(records("b.jsonl", numbered(300) * 3), partition={"valid": 100}))["valid"] == 99


def test_counts_that_leave_nothing_to_train_on_are_refused_but_a_trial_runs(label):
    source = records("a.jsonl", numbered(300))
    with pytest.raises(UserError, match=r"holds out 300 documents, but .* only 300.* lower partition\.valid"):
        label(source, partition={"valid": 300})
    with pytest.raises(UserError, match="more documents than the sources hold"):
        label(source, partition={"valid": 200, "test": 0.5})
    with pytest.raises(UserError, match="holds out 300 documents"):
        label(source, partition={"valid": 200, "test": 100})
    assert 5 < sizes(label(source, partition={"valid": 5000}, limit=200))["valid"] < 40


@pytest.mark.parametrize("size", [1, 1.0, 2.5, -2])
def test_a_size_is_a_share_or_a_count(size):
    with pytest.raises(ValidationError):
        Partition(valid=size)


@pytest.mark.parametrize(
    ("name", "content"), [("b.txt", "one\ntwo\n"), ("b.csv", "text\none\ntwo\n"), ("b.jsonl", '{"text": "one"}\n')]
)
@pytest.mark.parametrize("bad_rows", ["error", "skip"])
def test_a_source_without_the_column_is_told_a_cure_that_works(label, name, content, bad_rows):
    Path(name).write_text(content)
    grouped, other = records("a.jsonl", numbered(200)), {"path": name, "bad_rows": bad_rows}
    with pytest.raises(UserError, match="this source `group_by: none`"):
        label(grouped, other, partition={"group_by": "host"})
    assert "one" in dict(label(grouped, other | {"group_by": "none"}, partition={"group_by": "host"}))


def test_sources_share_groups_under_their_own_columns_and_one_without_groups_does_not_leak(label):
    first = records("a.jsonl", numbered(500), group_by="host")
    second = records("b.jsonl", [f"other {text}" for text in numbered(500)], group_by="site")
    pairs = label(first, second, records("c.jsonl", numbered(500)), partition={"valid": 0.3})
    hosts = hosts_on("valid", pairs[500:1000])
    assert hosts == hosts_on("valid", pairs[:500]) and not hosts & hosts_on("train", pairs[:1000])
    train, valid = ({text for text, found in pairs if found == side} for side in ("train", "valid"))
    assert sizes(pairs)["leak"] > 100 and not train & valid and len(train | valid) == 1000


def test_an_assigned_source_that_names_its_groups_keeps_them_from_train(label):
    exam = records("exam.jsonl", ["first", "second"], partition="test", group_by="site")
    pairs = label(records("a.jsonl", numbered(500)), exam, partition={"valid": 0.5, "group_by": "host"})
    assert hosts_on("leak", pairs[:500]) == {0, 1} and sizes(pairs)["leak"] == 20


@pytest.mark.parametrize("grouped", [True, False])
def test_the_documented_way_to_add_a_month_keeps_validation_fixed(tmp_path, monkeypatch, local_bert, grouped):
    monkeypatch.chdir(tmp_path)
    section = (REPOSITORY / "docs/partitions.md").read_text().partition("## Adding data")[2]
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
    january, february = config["sources"]
    if not grouped:
        del config["partition"]["group_by"], february["group_by"]
    old = documents(2500)
    records(january["path"].replace("*", "a"), [text[:60] for text in old])
    records(february["path"].replace("*", "a"), [text[:60] for text in old[:500] + documents(1000, seed=1)])
    exporter = Exporter(**config, tokenizer={"name": local_bert, "engine": "tokenizers"}, objective="mlm", dedup=True)
    before = exporter.run(sources=[january]).meta
    after = exporter.run(sources=[january, february]).meta
    assert before["total"]["documents"]["valid"] == 1000
    assert after["valid"] == before["valid"]  # they are named after their bytes
    # Of the 50 hosts, 20 are held out.
    assert after["sources"][february["path"]]["kept"] == (600 if grouped else 1000)
