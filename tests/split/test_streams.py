"""Which files a source means, how they are shared out, and the check before the jobs."""

import os
import subprocess
import sys

import pydantic
import pytest
from support.splitting import file_bytes, split

from shardsmith.config.source import Source
from shardsmith.core.errors import UserError
from shardsmith.split import parts, streams
from shardsmith.split.check import check_streams
from shardsmith.split.stage import StoredStream
from shardsmith.split.streams import plan_streams
from shardsmith.store.cache import Cache


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")


def plan(path, chunk_bytes=10**6, exclude=(), **settings):
    return plan_streams(Source(path=str(path), **settings), chunk_bytes, None, exclude)


def test_a_folder_means_its_data_files_in_any_format(tmp_path):
    others = dict.fromkeys(["README.md", "_SUCCESS", ".hidden/a.txt", "cache/a.txt"], "not data")
    save(tmp_path, {"a.txt": "one", "b/c.CSV": "text\ntwo", "b/d.jsonl": '{"text": "three"}', **others})
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert split(tmp_path, tmp_path / "cache").texts == ["one", "two", "three"]


@pytest.mark.parametrize("settings", [{"column": "review"}, {"delimiter": "tab"}, {"header": True}])
def test_a_table_named_txt_is_not_read_as_lines(tmp_path, settings):
    save(tmp_path, {"a.txt": "id\treview\n1\tgood\n"})
    with pytest.raises(UserError, match="`format: csv`"):
        plan(tmp_path, **settings)
    assert split(tmp_path, tmp_path / "cache", **{**settings, "column": "review"}, format="csv").texts == ["good"]


def test_a_source_inside_the_output_is_named_as_such(tmp_path):
    save(tmp_path, {"a.txt": "one"})
    with pytest.raises(UserError, match="inside `output` or `cache`"):
        plan(tmp_path / "*.txt", exclude=[tmp_path])


def test_a_file_of_unknown_format_is_not_passed_over(tmp_path):
    save(tmp_path, {"a.txt": "one", "b.dat": "two"})
    with pytest.raises(UserError, match=r"b\.dat: .*`format`"):
        plan(tmp_path)


def test_a_file_matched_twice_is_read_once(tmp_path):
    save(tmp_path, {"a/b/c.txt": "one", "cache/d.txt": "not data"})
    (tmp_path / "a/link.txt").symlink_to(tmp_path / "a/b/c.txt")
    assert split(tmp_path / "**", tmp_path / "cache").texts == ["one"]


@pytest.mark.parametrize("path", ["*.csv", "missing.csv", "."])
def test_no_file_is_an_error(tmp_path, path):
    with pytest.raises(UserError, match="No file matches"):
        plan(tmp_path / path)


def test_split_is_not_ignored_where_it_means_nothing(tmp_path):
    save(tmp_path, {"a.txt": "a", "b.txt": "b"})
    with pytest.raises(UserError, match="`split`"):
        plan(tmp_path, split="train")


@pytest.mark.parametrize("format", ["csv", "parquet", "arrow"])
def test_awkward_names(tmp_path, format):
    path = tmp_path / "it's {a} $b" / f'"é" [1] *.{format}'
    path.parent.mkdir()
    path.write_bytes(file_bytes(["one"], format))
    for given in path, path.parent, path.parent / "*":
        assert split(given, tmp_path / "ca{c}he $é").texts == ["one"]


def test_files_without_records_are_counted(tmp_path):
    empty = dict.fromkeys(["b.csv", "b.txt", "b.json", "b.jsonl", "b.parquet", "b.arrow"], "")
    save(tmp_path, {"a.csv": "id,text\n", "c.csv": "id,text\n1,one", **empty})
    result = split(tmp_path, tmp_path / "cache")
    assert (result.texts, result.manifests[0]["empty_files"]) == (["one"], 7)


def test_many_small_files_make_few_jobs_and_a_new_one_changes_only_its_chunk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, {f"data/{number % 10}/{number}.txt": f"{number:0200}" for number in range(2000)})
    before = split("data", tmp_path / "cache", chunk_bytes=80_000)
    assert len(before.keys) == len(before.chunks) == 8 and len(set(before.texts)) == 2000
    save(tmp_path, {"data/0/new.txt": "new"})
    after = split("data", tmp_path / "cache", chunk_bytes=80_000)
    assert len(set(after.keys) - set(before.keys)) == len(set(after.names) - set(before.names)) == 1


def test_very_many_tiny_files_are_divided_though_their_text_would_fit_in_a_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MOST_FILES", 50)
    save(tmp_path, {f"{number}.txt": "a" for number in range(400)})
    sizes = [len(stream.files) for stream in plan(tmp_path)]
    assert sum(sizes) == 400 and max(sizes) <= 50


def test_a_retargeted_link_is_noticed_though_both_files_have_the_same_size_and_times(tmp_path):
    save(tmp_path, {"v1/a.txt": "one", "v2/b.txt": "two"})
    (tmp_path / "v2/a.txt").hardlink_to(tmp_path / "v1/a.txt")
    (tmp_path / "latest").symlink_to("v1")
    [before] = plan(tmp_path / "latest/a.txt")
    (tmp_path / "latest").unlink()
    (tmp_path / "latest").symlink_to("v2")
    assert plan(tmp_path / "latest/a.txt") != [before]
    with pytest.raises(UserError, match="changed during the run"):
        StoredStream(Cache(tmp_path / "cache"), before, "stream").run(0, 1)


def test_a_stream_holds_only_what_determines_its_result(tmp_path):
    save(tmp_path, {"a.csv": "text\none"})
    assert plan(tmp_path) == plan(tmp_path, name="other", weight=2, partition="test") != plan(tmp_path, quote="'")


def test_an_edit_that_keeps_size_and_mtime_is_noticed_and_stops_a_planned_job(tmp_path):
    path, cache = tmp_path / "a.csv", Cache(tmp_path / "cache")
    path.write_text("text\none")
    [stream] = plan(path)
    while path.stat().st_ctime_ns == stream.files[0]["ctime"]:  # the file system's clock is coarse
        path.write_text("text\ntwo")
        os.utime(path, ns=(0, stream.files[0]["mtime"]))
    assert plan(path) != [stream]
    with pytest.raises(UserError, match=r"a\.csv changed during the run\. Run again"):
        StoredStream(cache, stream, "stream").run(0, 1)


def test_a_file_that_changes_while_it_is_read_leaves_no_manifest(tmp_path, monkeypatch):
    path, write_segment = tmp_path / "a.txt", parts.write_segment
    path.write_text("one")
    monkeypatch.setattr(parts, "write_segment", lambda *given: path.write_text("longer") and write_segment(*given))
    with pytest.raises(UserError, match="changed during the run"):
        split(path, tmp_path / "cache")
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.parametrize("format", ["csv", "jsonl", "json", "parquet", "arrow"])
def test_the_check_finds_a_wrong_column(tmp_path, format):
    (tmp_path / f"a.{format}").write_bytes(file_bytes(["one"], format))
    check_streams(plan(tmp_path))
    with pytest.raises(UserError, match=r"'body'.*'id', 'text'"):
        check_streams(plan(tmp_path, column="body"))


@pytest.mark.parametrize(
    "settings",
    [
        {"column": []},
        {"column": -1},
        {"header": 0},
        {"delimiter": "::"},
        {"delimiter": '"'},
        {"encoding": "klingon"},
        {"config": "en"},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(pydantic.ValidationError):
        Source(path="a.csv", **settings)


def test_planning_imports_nothing_heavy():
    code = "import sys, shardsmith.split.streams; assert not {'pyarrow', 'numpy', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
