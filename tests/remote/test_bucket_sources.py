"""Sources in a real S3 server."""

import io
import zipfile

import pytest
from support.building import plan, run_stages
from support.corpus import documents
from support.splitting import COMPRESSORS, file_bytes, split
from support.web import Relay, serving

from shardsmith.core.errors import UserError
from shardsmith.store.cache import mark_as_ours
from shardsmith.store.remote import buckets
from shardsmith.store.remote.service import in_parallel

LARGE = documents(20_000)  # 12 MB: three spans, and three blocks


def read(path, tmp_path, **settings):
    return split(path, tmp_path / "cache", **settings)


def planned(path, tokenizer):
    return plan(sources=[path], tokenizer=tokenizer, objective="tokens", chunk_mb=1)


def test_more_objects_than_a_page_of_a_listing_holds(s3, url, tmp_path):
    texts = [f"text {number}" for number in range(1100)]
    in_parallel(lambda number: s3.write(f"{url}/{number:04}.txt", texts[number].encode()), range(1100))
    assert read(url, tmp_path).texts == texts


def test_paths_mean_what_they_mean_on_a_disk(s3, url, tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("in/x.txt", "x")
        packed.writestr("y.txt", "y")
    names = [
        "a/train-1.txt",
        "a/test-1.txt",
        "a/README.md",
        "a/.hidden.txt",
        "a-b/é +%20.txt",
        "b/c/d.txt",
        "b/_SUCCESS",
    ]
    files = {name: name.encode() for name in names} | {"b/empty.txt": b"", "z.zip": archive.getvalue()}
    for name, data in files.items():
        s3.write(f"{url}/{name}", data)
        (tmp_path / "disk" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "disk" / name).write_bytes(data)
    cases = ["b", "b/", "a-b", "*/c/?.txt", "[b]", "a/README.md", "a/.h*", "z.zip", "z.zip/in", "b/**/*.txt"]
    with_splits = [("a", {"split": "train"}), ("a/*.txt", {"split": "test"}), ("", {"split": "all"})]
    for path, settings in [*((path, {}) for path in cases), *with_splits]:
        texts = read(f"{url}/{path}", tmp_path, **settings).texts
        assert texts and texts == read(f"disk/{path}", tmp_path, **settings).texts, path
    with pytest.raises(UserError, match="has the splits test, train"):
        read(f"{url}/a", tmp_path)
    with pytest.raises(UserError, match="No object matches"):
        read(f"{url}/a/tr", tmp_path)


@pytest.mark.parametrize(("format", "ending"), [("csv", ""), ("parquet", ""), ("jsonl", ".zst")])
def test_a_large_object_gives_what_the_same_file_gives(s3, url, tmp_path, format, ending):
    name, data = f"big.{format}{ending}", COMPRESSORS[ending](file_bytes(LARGE, format))
    s3.write(f"{url}/{name}", data)
    (tmp_path / name).write_bytes(data)
    remote, local = read(f"{url}/{name}", tmp_path), read(name, tmp_path)
    assert (remote.texts, remote.names) == (LARGE, local.names)
    assert remote.streams[0].stream.spans == local.streams[0].stream.spans
    assert format != "csv" or remote.streams[0].stream.parts > 1
    assert remote.streams[0].inputs() == {f"{url}/{name}": local.streams[0].inputs()[name]}


def test_the_etag_decides_what_is_read_again(s3, url, local_bert):
    def parts_read():
        return run_stages(planned(url, local_bert), until="split")[1]["split"]

    s3.write(f"{url}/large.jsonl", file_bytes(LARGE[:2000], "jsonl"))
    s3.write(f"{url}/small.txt", b"one")
    assert [parts_read(), parts_read()] == [2, 0]
    s3.write(f"{url}/small.txt", b"one")
    assert parts_read() == 0
    s3.write(f"{url}/small.txt", b"two")
    assert parts_read() == 1


@pytest.mark.parametrize("texts", [LARGE[:5], LARGE], ids=["small", "large"])
@pytest.mark.parametrize("moment", ["after planning", "while it is read"])
@pytest.mark.parametrize("change", [bytes.swapcase, lambda data: data[:100]], ids=["same size", "shorter"])
def test_an_object_that_changes_during_a_run_stops_it(s3, url, local_bert, monkeypatch, texts, moment, change):
    data = file_bytes([text.replace("\n", " ") for text in texts], "txt")
    s3.write(f"{url}/a.txt", data)
    build = planned(url, local_bert)
    real_read, changes = buckets._Object.read, [change(data)]

    def change_then_read(self, start, stop):
        if changes:
            s3.write(f"{url}/a.txt", changes.pop())
        return real_read(self, start, stop)

    if moment == "after planning":
        s3.write(f"{url}/a.txt", changes.pop())
    monkeypatch.setattr(buckets._Object, "read", change_then_read)
    with pytest.raises(UserError, match=r"a\.txt changed while"):
        run_stages(build, until="split")


def test_a_transfer_that_breaks_off_is_tried_again_and_never_taken_for_the_end(s3, url, tmp_path, set_variables):
    s3.write(f"{url}/a.jsonl", file_bytes(LARGE, "jsonl"))
    with serving(Relay(s3.port, cuts=3)) as relay:
        set_variables(AWS_ENDPOINT_URL_S3=relay.url)
        assert (read(url, tmp_path).texts, relay.cuts) == (LARGE, 0)
        relay.cuts = 1000
        with pytest.raises(UserError, match="could not be reached in 4 tries"):
            read(url, tmp_path / "again")


def test_a_server_that_stops_in_mid_run(s3, url, local_bert):
    s3.write(f"{url}/a.jsonl", file_bytes(LARGE, "jsonl"))
    build = planned(url, local_bert)
    mark_as_ours(build.cache.store)
    stage = build.stages["split"]
    first, *rest = stage.tasks()
    stage.run(first, threads=1)
    s3.stop()
    try:
        with pytest.raises(UserError, match=r"a\.jsonl could not be reached"):
            stage.run(rest[0], threads=1)
    finally:
        s3.start()
    finished, ran = run_stages(planned(url, local_bert), until="split")
    assert first.stored.is_read(0) and ran["split"] >= len(rest)
    assert sum(chunk.documents for _, chunk in finished.stages["split"].chunks()) == len(LARGE)


def test_a_wrong_bucket_or_key_is_named_and_the_key_is_not(s3, url, tmp_path, set_variables):
    s3.write(f"{url}/a.txt", b"one")
    with pytest.raises(UserError, match="the bucket of s3://absent/data does not exist"):
        read("s3://absent/data", tmp_path)
    set_variables(AWS_SECRET_ACCESS_KEY="dummy-but-wrong")
    with pytest.raises(UserError, match="access was refused") as caught:
        read(url, tmp_path)
    assert "dummy" not in str(caught.value)


def test_the_endpoint_of_an_aws_profile(s3, url, tmp_path, monkeypatch, set_variables):
    s3.write(f"{url}/a.txt", b"one")
    (tmp_path / "config").write_text(f"[profile lab]\nendpoint_url = {s3.environment['AWS_ENDPOINT_URL_S3']}\n")
    set_variables(AWS_CONFIG_FILE=str(tmp_path / "config"), AWS_PROFILE="lab")
    assert buckets._aws_profile()["endpoint_url"].startswith("http://127.0.0.1:")
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    assert read(url, tmp_path).texts == ["one"]
