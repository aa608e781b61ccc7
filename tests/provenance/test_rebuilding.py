"""The inputs' checksums, the config that rebuilds a data set, and what provenance must not cost in a rerun."""

import itertools
import json
import random
import re
import shutil
from pathlib import Path

import pytest
import xxhash
import yaml
from support.building import plan, run_stages
from support.corpus import BERT, INAUGURAL, REPOSITORY
from support.tracing import FORMATS, random_texts, write_records

import shardsmith
from shardsmith.config.model import Config
from shardsmith.config.reading import read_config
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.provenance import rebuilding_config
from shardsmith.provenance.tracer import Tracer
from shardsmith.split import checksums
from shardsmith.store.meta import read_meta


def documented_checksum(path, block_bytes):
    data = path.read_bytes()
    if len(data) <= block_bytes:
        return xxhash.xxh3_128_hexdigest(data)
    blocks = (data[start : start + block_bytes] for start in range(0, len(data), block_bytes))
    return xxhash.xxh3_128_hexdigest("".join(xxhash.xxh3_128_hexdigest(block) + "\n" for block in blocks).encode())


@pytest.mark.parametrize(("chunk_mb", "block_bytes", "threads"), [(0.01, 777, 1), (0.03, 9000, 2), (64, 4096, 2)])
def test_checksums_are_those_of_the_files_however_they_are_read(
    shared, tmp_path, monkeypatch, chunk_mb, block_bytes, threads
):
    monkeypatch.setattr(checksums, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr("shardsmith.split.streams.LEAST_SPAN_BYTES", 3000)
    texts = random_texts(random.Random(0), 400, itertools.count())
    paths = [tmp_path / f"data/large.{format}" for format in FORMATS]
    for path in paths:
        write_records(path, texts)
    paths += [tmp_path / "data/empty.jsonl", tmp_path / "data/small.csv", tmp_path / "data/misleading.csv"]
    paths[-3].touch()
    write_records(paths[-2], ["w1"])
    write_records(paths[-1], ["w1,w2\n" * 3000, "w3"] * 3)  # a guess at where a record starts goes wrong here
    sources = [{"path": str(tmp_path / "data"), "document": "line"}]
    config = {"sources": sources, "objective": "tokens", "chunk_mb": chunk_mb, "output": str(tmp_path / "results")}
    build, _ = run_stages(plan(**shared, **config), threads=threads)
    expected = {
        str(path): {"bytes": path.stat().st_size, "checksum": documented_checksum(path, block_bytes)} for path in paths
    }
    assert read_meta(build.output)["inputs"] == expected


def test_a_trial_records_sizes_and_reads_no_file_to_its_end(build):
    write_records(Path("a.txt"), ["w1", "w2", "w3"])
    output = build(sources="a.txt", limit=2)
    assert read_meta(output)["inputs"] == {"a.txt": {"bytes": 9, "checksum": None}}
    assert Tracer(output, read_meta(output)).record("a.txt", 2)["fate"] == "train"


def test_shifted_lines_and_a_new_id_redo_no_other_chunk(shared, tmp_path):
    path, texts = tmp_path / "a.csv", [f"w{number} w{number % 7}" for number in range(2000)]
    config = shared | {"objective": "tokens", "chunk_mb": 0.01, "output": str(tmp_path / "results")}

    def run(**source):
        build, ran = run_stages(plan(sources=[{"path": str(path), **source}], **config))
        return Tracer(build.output, read_meta(build.output)), ran

    write_records(path, texts)
    before, ran = run()
    fate = before.record("a.csv", 2001)
    assert ran["mask"] > 5
    write_records(path, ["w5\nw5\nw5", *texts])
    after, ran = run()
    assert (ran["tokenize"], ran["mask"]) == (1, 1)
    assert after.record("a.csv", 2004)["fate"] == fate["fate"]
    named, ran = run(id="key")
    assert (ran["tokenize"], ran["mask"]) == (0, 0)
    fate = named.record("a.csv", 2004)
    assert named.row(fate["rows"][0], fate["fate"])[0]["id"].endswith("#2000")


def test_the_saved_config_pins_the_tokenizer_and_rebuilds_the_same_bytes(build, command):
    source = {"path": str(INAUGURAL), "header": True, "id": 0}
    first = build(sources=[source], tokenizer=BERT, objective="mlm", partition={"valid": 0.1}, dedup=True, seed=3)
    meta = read_meta(first)
    assert yaml.safe_load((first / "rebuild.yaml").read_text()) == meta["config"]
    assert re.fullmatch("[0-9a-f]{40}", meta["config"]["tokenizer"]["revision"])
    assert meta["config"]["tokenizer"]["revision"] == meta["tokenizer"]["commit"]
    second = run_stages(Build.freeze(read_config([first / "rebuild.yaml"], {"output": "again", "cache": "new"})))[
        0
    ].output
    assert all((first / path).read_bytes() == (second / path).read_bytes() for path in meta["shards"])
    assert command("diff", first, second)[0] == 0


@pytest.mark.parametrize("example", sorted(REPOSITORY.glob("examples/*.yaml")), ids=lambda path: path.stem)
def test_a_saved_config_reads_back_as_it_was(example, tmp_path):
    config = json.loads(read_config([example]).model_dump_json())
    (tmp_path / "rebuild.yaml").write_text(rebuilding_config({"config": config}))
    assert json.loads(read_config([tmp_path / "rebuild.yaml"]).model_dump_json()) == config


@pytest.mark.parametrize("objective", ["tokens", "causal", "mlm", "span"])
def test_a_saved_config_is_told_only_of_the_idle_keys_that_its_author_set(objective, tmp_path):
    idle = "mean_span" if objective == "mlm" else "whole_words"
    keys = {"name": objective, "length": 64, idle: 5 if objective == "mlm" else True}
    config = Config(sources="a.txt", tokenizer=BERT, objective=keys).model_dump(mode="json")
    (tmp_path / "rebuild.yaml").write_text(rebuilding_config({"config": config}))
    assert read_config([tmp_path / "rebuild.yaml"]).objective.keys_set_in_vain() == [idle]


def test_a_folder_of_format_1_says_that_it_has_no_origins(build, command):
    shutil.unpack_archive(REPOSITORY / "tests/data/project-of-format-1.tar.xz", ".", filter="data")
    old = "results-tokens"
    status, printed = command("trace", old, "--row", 0)
    assert status == 1 and "holds no origins: it has format 1" in printed
    with pytest.raises(shardsmith.UserError, match="holds no origins"):
        shardsmith.load(old).trace(0)
    status, printed = command("inspect", old, "--row", 0)
    assert status == 0 and "holds no origins" in printed and "row 0:" in printed
    assert command("diff", old, old)[0] == 0
    status, printed = command("diff", old, build(**yaml.safe_load(Path("tokens.yaml").read_text()) | {"output": "new"}))
    assert status == 1 and "format: 1 → 2" in printed and f"there are no origins in {old}" in printed
    # Format 1 lacks these keys, and the new folder leaves them at their defaults.
    assert not any(key in printed for key in ("filters", "add_tokens", "chat_date", "per_source"))
