"""An output folder in a real S3 server: publishing it, and reading it."""

import itertools
import json
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from support.building import plan, run_stages
from support.corpus import documents, write_csv

import shardsmith
from shardsmith.commands.clean import clean
from shardsmith.commands.diff import diff
from shardsmith.commands.inspect import inspect
from shardsmith.commands.trace import trace
from shardsmith.commands.verify import verify
from shardsmith.core.errors import UserError
from shardsmith.store.files import files_under
from shardsmith.store.meta import META_FILE
from shardsmith.store.remote import buckets, copies
from shardsmith.store.remote.uploader import RECORD_FILE, Uploader

TEXTS = documents(200)
EDITED = [*TEXTS[:-1], "Another end."]

KILLED_UPLOAD = """
import os, pathlib, signal, sys, pyarrow.fs
from shardsmith.store.remote.uploader import Uploader
copy, countdown = pyarrow.fs.copy_files, iter(range(3))
def copy_or_die(*paths, **options):
    if next(countdown, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    copy(*paths, **options)
pyarrow.fs.copy_files = copy_or_die
Uploader(pathlib.Path(sys.argv[1]), sys.argv[2]).upload()
"""


@pytest.fixture
def config(url, local_bert):
    write_csv(Path("a.csv"), TEXTS)
    objective = {"name": "mlm", "length": 128}
    return {
        "sources": "a.csv",
        "tokenizer": local_bert,
        "objective": objective,
        "chunk_mb": 0.04,
        "partition": {"valid": 0},
        "output": url,
    }


def build(config, texts=None, until=None, **changes):
    if texts:
        write_csv(Path("a.csv"), texts)
    return run_stages(plan(**config | changes), until)


def contents(s3, url):
    return {name: s3.read(f"{url}/{name}") for name in s3.names(url) - {RECORD_FILE}}


def mirrored(built):
    return {name: (built.output / name).read_bytes() for name in files_under(built.output)}


def published_meta(s3, url):
    """Which must be whole: all that it names after its content is there, byte for byte."""
    meta = json.loads(s3.read(f"{url}/{META_FILE}"))
    checksums = {path: shard["checksum"] for path, shard in meta["shards"].items()} | meta["checksums"]
    for path, checksum in checksums.items():
        if path in meta["shards"] or path.startswith((meta["tokenizer"]["path"], "provenance/")):
            assert copies.download(f"{url}/{path}", None) == checksum
    return meta


def test_only_what_is_new_is_sent_and_the_meta_file_last(s3, url, config, monkeypatch):
    s3.write(f"{url}/notes.txt", b"mine")
    first, _ = build(config)
    before = mirrored(first)
    assert contents(s3, url) == before | {"notes.txt": b"mine"}
    assert not Path("s3:").exists() and not build(config)[1]

    sent, put = [], buckets.Bucket.put
    monkeypatch.setattr(buckets.Bucket, "put", lambda *args: (sent.extend(args[2]), put(*args)))
    after = mirrored(build(config, EDITED)[0])
    assert contents(s3, url) == after | {"notes.txt": b"mine"}
    assert set(sent) - {RECORD_FILE} == {name for name in after if after[name] != before.get(name)}
    assert sum(name.endswith(".arrow") for name in sent) == 1 < sum(name.endswith(".arrow") for name in after)
    assert sent[-2:] == [META_FILE, RECORD_FILE]


def test_lost_or_damaged_objects_are_sent_again_and_a_lost_cache_costs_no_shard(s3, url, config, monkeypatch):
    built, _ = build(config)
    lost, damaged, *_ = published_meta(s3, url)["train"]
    s3.delete(f"{url}/{lost}")
    s3.write(f"{url}/{damaged}", s3.read(f"{url}/{damaged}")[::-1])
    s3.write(f"{url}/train/stray.arrow", b"")
    with pytest.raises(UserError, match=f"{url} has 3 faults") as caught:
        verify(url)
    assert all(name in str(caught.value) for name in (lost, damaged, "stray.arrow"))
    s3.delete(f"{url}/train/stray.arrow")
    assert build(config)[1] == {"upload": 1}
    assert contents(s3, url) == mirrored(built)

    sent, put = [], buckets.Bucket.put
    monkeypatch.setattr(buckets.Bucket, "put", lambda *args: (sent.extend(args[2]), put(*args)))
    build(config, cache="another")
    assert sent and not any(name.endswith(".arrow") for name in sent)


def test_the_users_objects_are_never_replaced(s3, url, config):
    s3.write(f"{url}/README.md", b"mine")
    with pytest.raises(UserError, match=r"README\.md is in the way"):
        plan(**config)
    s3.delete(f"{url}/README.md")
    build(config)
    s3.write(f"{url}/README.md", b"my card")
    before = contents(s3, url)
    assert not build(config)[1]
    with pytest.raises(UserError, match=r"README\.md has changed since"):
        build(config, EDITED)
    assert contents(s3, url) == before
    s3.delete(f"{url}/README.md")
    assert mirrored(build(config)[0]) == contents(s3, url)


class Stopped(Exception):
    pass


def test_an_upload_that_is_stopped_at_any_step(s3, url, config, monkeypatch):
    """Then the next run has either the same config or the one before."""
    mirrors = [build(config, texts, "meta", cache=cache)[0] for cache, texts in (("old", TEXTS), ("new", EDITED))]

    builds = [json.loads(mirrored(built)[META_FILE])["build"] for built in mirrors]
    steps_left = None

    def one_by_one(real):
        def method(self, folder, files):
            for file in files:
                if steps_left is not None and next(steps_left, None) is None:
                    raise Stopped
                real(self, folder, {file: files[file]} if isinstance(files, dict) else [file])

        return method

    for name in ("put", "remove"):
        monkeypatch.setattr(buckets.Bucket, name, one_by_one(getattr(buckets.Bucket, name)))
    Uploader(mirrors[0].output, url).upload()
    seen = []
    for steps in itertools.count(1):
        steps_left = iter(range(steps))
        try:
            Uploader(mirrors[1].output, url).upload()
            break
        except Stopped:
            seen.append(builds.index(published_meta(s3, url)["build"]))
        steps_left = None
        finished = mirrors[steps % 2]
        Uploader(finished.output, url).upload()
        assert s3.names(url) == {*mirrored(finished), RECORD_FILE} and Uploader(finished.output, url).is_current()
        assert s3.read(f"{url}/README.md") == mirrored(finished)["README.md"]
        Uploader(mirrors[0].output, url).upload()
    assert seen == sorted(seen) and set(seen) == {0, 1}


def test_a_kill_while_publishing(s3, url, config):
    build(config)
    before = published_meta(s3, url)
    built, _ = build(config, until="meta", seed=1)
    assert subprocess.run([sys.executable, "-c", KILLED_UPLOAD, built.output, url]).returncode == -signal.SIGKILL
    assert published_meta(s3, url) == before
    verify(url)
    assert build(config, seed=1)[1] == {"upload": 1}
    assert contents(s3, url) == mirrored(built)


def test_exports_go_too_and_a_blend_names_the_url(s3, url, config, capsys):
    config |= {"objective": "tokens", "tokenizer": {"name": config["tokenizer"], "special_tokens": {"eos": "[SEP]"}}}
    build(config, export=[{"name": "megatron", "per_source": True}])
    _, prefix = s3.read(f"{url}/export/megatron/blend.txt").decode().split()
    assert prefix.startswith(f"{url}/export/") and s3.read(f"{prefix}.bin")
    verify(url)
    assert "4 exported files" in capsys.readouterr().out
    build(config)
    assert not s3.names(f"{url}/export")


def test_an_output_inside_a_source_is_not_read(s3, url, config):
    s3.write(f"{url}/a.csv", Path("a.csv").read_bytes())
    config |= {"sources": url, "output": f"{url}/out"}
    build(config)
    assert not build(config)[1]


def test_clean_keeps_what_a_rerun_needs(config):
    build(config)
    Path("config.yaml").write_text(json.dumps(config))
    clean(None, dry_run=False)
    assert not build(config)[1]


def first_row(data):
    return data[0]["input_ids"].tolist()


def shards_downloaded():
    return {path.name for path in Path("downloads").rglob("*.arrow")}


def test_the_loader_fetches_each_shard_once_and_only_when_it_is_needed(s3, url, config, monkeypatch):
    local = shardsmith.load(build(config)[0].output)
    real_download = copies.download

    def logged_download(url, path):
        with Path("fetched").open("a") as log:
            log.write(f"{url}\n")
        return real_download(url, path)

    monkeypatch.setattr(copies, "download", logged_download)
    data = shardsmith.load(url)
    assert len(data) == len(local) and not shards_downloaded() and url in repr(data)
    with ProcessPoolExecutor(4, get_context("fork")) as workers:
        assert list(workers.map(first_row, [data] * 4)) == [first_row(local)] * 4
    assert Path("fetched").read_text().count(".arrow") == len(shards_downloaded()) == 1
    batches = [list(own.batches(16, num_workers=2)) for own in (data, local)]
    assert all(ours["labels"].equal(theirs["labels"]) for ours, theirs in zip(*batches, strict=True))

    build(config, EDITED)
    Path("fetched").unlink()
    assert len(list(shardsmith.load(url))) > 0
    assert Path("fetched").read_text().count(".arrow") == 1


def test_the_loader_refuses_a_damaged_shard_and_keeps_nothing_of_it(s3, url, config):
    build(config)
    shard = f"{url}/{published_meta(s3, url)['train'][0]}"
    s3.write(shard, s3.read(shard)[:-9] + b"\1" * 9)
    with pytest.raises(UserError, match=f"{shard} is missing or does not match"):
        shardsmith.load(url)[0]
    assert not list(Path("downloads").rglob("*.arrow*"))
    with pytest.raises(UserError, match=f"{url}/other holds no {META_FILE}"):
        shardsmith.load(f"{url}/other")


def test_the_commands_say_of_a_url_what_they_say_of_the_folder(url, config, capsys):
    mirror = str(build(config)[0].output)

    def said(folder):
        inspect(folder, "train", 2, 0, "never")
        verify(folder)
        trace(folder, 3, None, None, None, as_json=True)
        trace(folder, None, "a.csv:5", None, None, as_json=False)
        assert diff(folder, mirror, show_all=False) == 0
        return capsys.readouterr().out.replace(mirror, url)

    assert said(url) == said(mirror)
    build(config, EDITED, output="local")
    assert diff(url, "local", show_all=False) == 1
    assert "1 came, as train" in capsys.readouterr().out
