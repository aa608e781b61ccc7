import json
import pickle
import re
import shutil
import tarfile
from pathlib import Path

import datasets
import pytest
from support.building import plan, run_as_workers
from support.damaging import DAMAGES
from support.tracing import words_in, write_records

import shardsmith
from shardsmith.core.errors import UserError
from shardsmith.store.meta import read_meta

TEXTS = ["w1 w1", "w2\nw2\nw2", "", "w1 w1", "w3"]  # on lines 2, 3, 6, 7 and 8


@pytest.fixture
def output(build):
    write_records(Path("data/a.csv"), TEXTS)
    return build(sources=[{"path": "data/a.csv", "name": "web", "id": "key"}], dedup=True)


@pytest.fixture
def traced(command):
    def traced(*words):
        status, printed = command("trace", *words, "--json")
        assert status == 0, printed
        return json.loads(printed)

    return traced


def test_a_copy_of_the_folder_is_all_that_a_trace_needs(output, traced, command):
    shutil.copytree(output, "copy")
    shutil.rmtree("data")
    (row,) = traced("copy", "--record", "data/a.csv:3")["rows"]
    assert set(words_in(shardsmith.load("copy")[row]["input_ids"])) == {"w2"}
    assert traced("copy", "--row", row) == [{"source": "web", "file": "data/a.csv", "line": 3, "id": "data/a.csv#1"}]
    assert traced("copy", "--record", "data/a.csv:6") == {"fate": "empty", "rows": []}
    assert traced("copy", "--record", "data/a.csv:7") == {"fate": "duplicate", "rows": []}

    heading = f"Row {row} of train holds 1 document:\n  data/a.csv:3  id data/a.csv#1  (web)\n"
    assert command("trace", "copy", "--row", row) == (0, heading)
    assert command("trace", "copy", "--record", "a.csv:3") == (0, f"a.csv:3 is in train, in 1 row: {row}\n")
    assert command("trace", "copy", "--record", "a.csv:7") == (0, "a.csv:7 was dropped as duplicate\n")
    status, inspected = command("inspect", "copy", "--row", row)
    assert status == 0 and inspected.startswith(heading) and "w2 w2 w2" in inspected and "w1" not in inspected
    assert datasets.load_dataset("copy", cache_dir="unpacked")["train"].num_rows == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--row 3", "there is no row 3: train has rows 0 to 2"),
        ("--row -1", "there is no row -1"),
        ("--row 0 --partition test", "test has no rows"),
        ("--row 0 --source books", "Its sources are ['web']"),
        ("--record data/a.csv", "--record takes FILE:LINE"),
        ("--record data/a.csv:5", "The nearest above it starts on line 3"),
        ("--record data/a.csv:99", "The nearest above it starts on line 8"),
        ("--record data/a.csv:1", "None starts above it"),
        ("--record data/a.csv:2:2", "data/a.csv:2 holds 1 record"),
        ("--record data/b.csv:2", "not among the sources' files, such as data/a.csv"),
        ("--record data/a.csv:2 --partition valid", "--partition goes with --row"),
    ],
)
def test_a_place_that_does_not_exist_is_explained(output, command, words, message):
    status, printed = command("trace", output, *words.split())
    assert status == 1 and message in printed


def test_a_record_that_a_trial_did_not_reach_is_not_said_to_be_missing(build, command):
    write_records(Path("data/a.csv"), TEXTS)
    write_records(Path("data/b.csv"), TEXTS)
    output = build(sources="data", limit=2)
    for record in ("a.csv:8", "b.csv:2"):
        status, printed = command("trace", output, "--record", record)
        assert status == 1 and "this is a trial, on the first 2 records of each source" in printed


def test_a_file_is_found_by_any_path_that_is_not_ambiguous(build, traced, command):
    write_records(Path("data/x/a.csv"), ["w1"])
    write_records(Path("data/y/a.csv"), [""])
    write_records(Path("data/y/b:1.zip"), ["w2", ""])
    output = build(sources="data")
    for spelling in ("./data/y/a.csv", Path("data/y/a.csv").absolute(), "y/a.csv", "data/x/../y/a.csv"):
        assert traced(output, "--record", f"{spelling}:2")["fate"] == "empty"
    assert traced(output, "--record", "b:1.zip/a/one.csv:2")["fate"] == "train"
    assert "may mean data/x/a.csv or data/y/a.csv" in command("trace", output, "--record", "a.csv:2")[1]


def test_records_that_share_a_line_are_told_apart(build, traced, command):
    Path("one.json").write_text(
        '[{"id": 7, "text": "w1"}, {"text": ""}, {"text": [0]}, {"text": "w3"},\n{"id": [1], "text": "w4"}]'
    )
    output = build(sources=[{"path": "one.json", "id": "id", "bad_rows": "skip"}])
    status, printed = command("trace", output, "--record", "one.json:1")
    assert status == 1 and "holds 4 records" in printed and "one.json:1:1 to one.json:1:4" in printed
    origins = [traced(output, "--row", row)[0] for row in range(3)]
    places = {(origin["line"], origin.get("position")): origin["id"] for origin in origins}
    assert places == {(1, 1): 7, (1, 4): None, (2, None): [1]}
    fates = [traced(output, "--record", f"one.json:1:{position}")["fate"] for position in range(1, 5)]
    assert fates == ["train", "empty", "bad_row", "train"]


def test_members_of_one_name_are_not_confused(build, traced, command):
    with tarfile.open("twice.tar", "w") as archive:
        for texts in (["w1", "w2"], ["", "w3"]):
            write_records(Path("a.csv"), texts)
            archive.add("a.csv")
    output = build(sources="twice.tar")
    assert "holds 2 records" in command("trace", output, "--record", "twice.tar/a.csv:2")[1]
    assert [traced(output, "--record", f"twice.tar/a.csv:2:{one}")["fate"] for one in (1, 2)] == ["train", "empty"]


def test_a_file_of_two_sources_is_traced_in_the_one_named(build, traced, command):
    Path("pairs.csv").write_text("q,a\nw1,w2\nw3,\n")
    output = build(sources=[{"path": "pairs.csv", "name": name, "column": name, "id": "q"} for name in "qa"])
    assert "name one with --source" in command("trace", output, "--record", "pairs.csv:2")[1]
    answers = shardsmith.load(output, source="a")
    assert answers.trace(0) == answers.trace(-1) == [{"source": "a", "file": "pairs.csv", "line": 2, "id": "w1"}]
    assert answers.trace(0) == traced(output, "--row", 0, "--source", "a") == traced(output, "--row", 2)
    assert re.search(r"row 0: .*; row 2 of train\n.*w2", command("inspect", output, "--row", 2)[1])
    assert answers.trace_record("pairs.csv", 2) == {"fate": "train", "rows": [0]}
    assert pickle.loads(pickle.dumps(answers)).trace_record(Path("pairs.csv"), 3)["fate"] == "empty"


def test_an_id_that_no_record_has_is_refused(build):
    write_records(Path("a.jsonl"), ["w1"])
    with pytest.raises(UserError, match=r"no record of .*a.jsonl has the column 'url'.*'key', 'text'"):
        build(sources=[{"path": "a.jsonl", "id": "url"}])


@pytest.mark.parametrize("options", [{}, {"by_length": True}, {"weights": {"a": 9, "b": 1}}])
def test_a_step_is_traced_to_the_rows_that_each_rank_got(build, monkeypatch, options):
    monkeypatch.setattr("shardsmith.loader.sampler.WINDOW_STEPS", 4)
    for first, name in enumerate("ab"):
        write_records(
            Path(f"{name}.txt"), [f"w{line} " * (line % 5 + 1) for line in range(100 * first + 1, 100 * first + 24)]
        )
    dataset = shardsmith.load(build(sources=[{"path": f"{name}.txt", "name": name} for name in "ab"]))
    for rank in range(2):
        batches = dataset.batches(4, rank=rank, world_size=2, **options)
        for step, batch in enumerate([*batches, *batches]):
            origins = [row["documents"][0] for row in batches.trace(step) if row["rank"] == rank]
            named = [f"w{origin['line'] + 100 * (origin['source'] == 'b')}" for origin in origins]
            assert named == [words_in(row)[0] for row in batch["input_ids"].tolist()]
        assert batches.trace(1, epoch=1) == batches.trace(len(batches) + 1)


@pytest.mark.parametrize("kind", ["index", "origins", "contents"])
@pytest.mark.parametrize("damage", ["flipped", "deleted"])
def test_damage_is_reported_and_the_next_run_mends_it(output, command, kind, damage):
    sound = command("trace", output, "--row", 0)
    (file,) = output.glob(f"provenance/*.{kind}")
    DAMAGES[damage](file)  # a flip reaches the cache's copy too, through the hard link
    for words in (["trace", output, "--row", 0], ["verify", output]):
        status, printed = command(*words)
        assert status == 1 and file.name in printed
    run_as_workers(plan(**read_meta(output)["config"]))
    assert command("trace", output, "--row", 0) == sound
    assert command("verify", output)[0] == 0


def test_verify_compares_the_traced_fates_with_the_counts(output, command):
    meta = read_meta(output)
    for counts in (meta["sources"]["web"], meta["total"]):
        counts["dropped"] = {"empty": 2}
    (output / "dataset_meta.json").write_text(json.dumps(meta))
    assert "2 records count as empty, but 1 are traced to it" in command("verify", output)[1]


def test_very_many_files_go_in_subfolders(build, monkeypatch, command):
    monkeypatch.setattr("shardsmith.pipeline.provenance.MOST_FILES_IN_A_FOLDER", 2)
    write_records(Path("a.csv"), TEXTS)
    output = build(sources="a.csv")
    assert all(path.is_dir() for path in (output / "provenance").iterdir())
    assert command("trace", output, "--row", 0)[0] == command("verify", output)[0] == 0
