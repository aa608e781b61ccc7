"""Web URLs, and the secrets that any URL may hold."""

import itertools
from pathlib import Path

import pytest
import yaml
from support.building import build_here, plan, run_stages
from support.corpus import documents, write_csv
from support.splitting import file_bytes, split

import shardsmith
from shardsmith.commands.verify import verify
from shardsmith.config.reading import read_config
from shardsmith.core.errors import UserError
from shardsmith.store.files import files_under

TEXTS = documents(16_000)  # two spans
PASSWORD, SIGNATURE = "hunter2-password", "c0ffee-signature"


def signed(web, path):
    web.password, web.query = PASSWORD, f"version=2&X-Amz-Signature={SIGNATURE}"
    return f"{web.url.replace('://', f'://user:{PASSWORD}@')}/{path}?{web.query}"


def files_holding(folder, *secrets):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.name for path in paths if any(secret.encode() in path.read_bytes() for secret in secrets)}


@pytest.mark.parametrize(("has_ranges", "has_etags"), [(True, True), (False, True), (True, False)])
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_any_server_will_do_and_passing_faults_lose_nothing(web, tmp_path, has_ranges, has_etags, format):
    web.has_ranges, web.has_etags = has_ranges, has_etags
    web.files[f"a b.{format}"] = file_bytes(TEXTS, format)
    web.faults = iter([503, None, None, "cut", None, None, 429, None, None, "cut"])
    result = split(f"{web.url}/a%20b.{format}", tmp_path / "cache")
    assert result.texts == TEXTS
    assert format != "csv" or (result.streams[0].stream.parts > 1) == (has_ranges and has_etags)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_transfer_that_always_breaks_off_is_an_error(web, tmp_path, has_ranges):
    web.has_ranges, web.files["a.txt"] = has_ranges, b"one\ntwo\n"
    web.faults = itertools.chain([None, None], itertools.repeat("cut"))
    with pytest.raises(UserError, match="could not be reached"):
        split(f"{web.url}/a.txt", tmp_path / "cache")


@pytest.mark.parametrize("has_etags", [True, False])
def test_a_change_or_another_query_is_read_again_and_a_fresh_signature_is_not(web, local_bert, has_etags):
    def planned(query):
        return plan(sources=f"{web.url}/a.txt?{query}", tokenizer=local_bert, objective="tokens")

    def parts_read(query):
        return run_stages(planned(query), until="split")[1]["split"]

    web.has_etags, web.files["a.txt"] = has_etags, b"one"
    assert [parts_read(query) for query in ("v=1&Signature=a", "v=1&Signature=b", "v=2&Signature=b")] == [1, 0, 1]
    web.files["a.txt"] = b"two"
    build, web.files["a.txt"] = planned("v=2"), b"six"
    with pytest.raises(UserError, match="changed while"):
        run_stages(build, until="split")
    assert parts_read("v=2") == 1


@pytest.mark.parametrize(("status", "message"), [(403, "refused"), (404, "does not exist"), (500, "HTTP 500")])
def test_an_error_holds_no_secret(web, tmp_path, status, message):
    web.faults = itertools.repeat(status)
    with pytest.raises(UserError, match=f"{web.url}/a.txt.*{message}") as caught:
        split(signed(web, "a.txt"), tmp_path / "cache")
    assert PASSWORD not in str(caught.value) and SIGNATURE not in str(caught.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"output": "https://127.0.0.1/out?sig=SECRET"}, "can only be read"),
        ({"output": "s3://key:SEC/SECRET@bucket/out"}, "takes no keys"),
        ({"output": "az://user:SECRET@container/out"}, "az:// is not supported"),
        ({"cache": "s3://bucket/cache"}, "`cache` cannot be a URL"),
        ({"sources": "s3://bucket/a.csv?X-Amz-Signature=SECRET"}, "takes no keys"),
        ({"sources": "s3://bucket//a.csv"}, "no // in the path"),
        ({"sources": "https://user:SECRET/x@127.0.0.1/a.csv"}, "no valid host"),
        ({"sources": [["https://user:SECRET@127.0.0.1/a.csv?sig=SECRET"]]}, "should be a section"),
        ({"sources": ["https://127.0.0.1/a.csv?id=SECRET", "https://127.0.0.1/a.csv?id=2"]}, "different queries"),
        ({"sources": "hf://datasets/name"}, "OWNER/NAME"),
        ({"sources": {"path": "hf://datasets/org/set@v1/a.csv", "revision": "v2"}}, "keep one"),
    ],
)
def test_a_url_that_cannot_be_used_is_refused_without_its_secrets(keys, message):
    Path("config.yaml").write_text(yaml.safe_dump({"sources": "a.csv", "tokenizer": "t", "objective": "tokens"} | keys))
    with pytest.raises(UserError, match=message) as caught:
        read_config()
    assert "SECRET" not in str(caught.value)


def test_an_output_folder_on_a_web_server(web, local_bert, tmp_path, capsys):
    output = build_here(
        sources=str(write_csv(Path("a.csv"), TEXTS[:200])), tokenizer=local_bert, objective="tokens"
    ).output
    web.files = {f"out/{name}": (output / name).read_bytes() for name in files_under(output)}
    data = shardsmith.load(signed(web, "out/"))
    assert data[7]["input_ids"].tolist() == shardsmith.load(output)[7]["input_ids"].tolist()
    verify(signed(web, "out"))
    assert capsys.readouterr().out.startswith(f"{web.url}/out is sound")
    assert not files_holding(tmp_path, PASSWORD, SIGNATURE)

    meta = web.files["out/dataset_meta.json"]
    web.files["out/dataset_meta.json"] = meta.replace(b'"files": [', b'"files": ["../../outside",')
    with pytest.raises(UserError, match="lies outside its folder"):
        verify(signed(web, "out"))


def test_snakemake_from_a_signed_link_to_a_bucket_writes_no_secret_anywhere(
    project, web, s3, url, local_bert, tmp_path
):
    web.files["a.jsonl"] = file_bytes(TEXTS[:300], "jsonl") + b"{bad\n"
    source = {"path": signed(web, "a.jsonl"), "bad_rows": "skip"}
    run = project.configure(sources=[source], tokenizer=local_bert, objective="tokens", output=url).run("--verbose")
    assert run.jobs["upload"] == 1 and f"output   {url}\n" in run.output
    assert not (project.folder / "s3:").exists()
    data = shardsmith.load(url)
    assert data.trace(0)[0]["file"] == f"{web.url}/a.jsonl"
    for name in s3.names(url):
        (tmp_path / name.replace("/", "-")).write_bytes(s3.read(f"{url}/{name}"))
    secrets = PASSWORD, SIGNATURE, s3.environment["AWS_SECRET_ACCESS_KEY"]
    assert files_holding(tmp_path, *secrets) == {"config.yaml"}
    assert not any(secret in run.output for secret in secrets)
