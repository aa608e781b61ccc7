"""Parquet, Arrow, and what `datasets` saves or streams."""

import datasets
import pyarrow as pa
import pytest
from support.corpus import documents
from support.splitting import COMPRESSORS, file_bytes, split, table_bytes

from shardsmith.config.source import Source
from shardsmith.core.errors import UserError

formats = pytest.mark.parametrize("format", ["parquet", "arrow", "feather"])


@formats
@pytest.mark.parametrize("kind", ["string", "large_string", "string_view", "binary", "large_binary", "dictionary"])
def test_any_type_of_text(read, format, kind):
    texts = pa.array(["é", None, "", "b", "é"])
    column = texts.dictionary_encode() if kind == "dictionary" else texts.cast(kind)
    result = read(f"a.{format}", table_bytes(pa.table({"Text": column}), format))
    assert (result.texts, result.manifests[0]["dropped"]) == (["é", "b", "é"], {"empty": 2})


@formats
def test_nested_fields_and_positions(read, format):
    content = table_bytes(pa.table({"page": [{"size": 1, "body": "a"}, None], "title": ["t", "u"]}), format)
    assert read(f"a.{format}", content, column=[1, "page.body"], join="/", group_by="page.size").texts == ["t/a", "u"]


@formats
def test_a_column_that_is_missing_or_not_text(read, format):
    with pytest.raises(UserError, match=r"'body' is missing\. Columns found: 'id', 'text'"):
        read(f"a.{format}", file_bytes(["a"], format), column="body")
    with pytest.raises(UserError, match="'id' holds int64, not text"):
        read(f"a.{format}", file_bytes(["a"], format), column="id")


@formats
def test_bytes_that_are_not_utf8_are_a_bad_row(read, format):
    content = table_bytes(pa.table({"text": [b"a", b"b", b"\xe9", b"c"]}), format)
    with pytest.raises(UserError, match="row 3: the text is not UTF-8"):
        read(f"a.{format}", content)
    assert read(f"a.{format}", content, bad_rows="skip").texts == ["a", "b", "c"]


@formats
def test_a_truncated_file_is_named(read, format):
    with pytest.raises(UserError, match=f"a.{format} cannot be read"):
        read(f"a.{format}", file_bytes(documents(20), format)[:-200])


def test_a_saved_data_set(tmp_path):
    texts = documents(30)
    parts = {name: datasets.Dataset.from_dict({"text": part}) for name, part in (("train", texts), ("test", ["t"]))}
    datasets.DatasetDict(parts).save_to_disk(tmp_path / "saved", num_shards={"train": 3, "test": 1})
    (tmp_path / "saved/train/cache-1.arrow").write_bytes(file_bytes(["left by map"], "arrow"))
    assert split(tmp_path / "saved", tmp_path / "cache", split="train").texts == texts
    assert split(tmp_path / "saved/test", tmp_path / "cache").texts == ["t"]
    with pytest.raises(UserError, match=r"has the splits train, test.*`split`"):
        split(tmp_path / "saved", tmp_path / "cache")


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_hub_data_set_by_config_and_split(tmp_path, format):
    folder, texts = tmp_path / "set", ["007", "NA", "null", "1e5"]
    folder.mkdir()
    for name, part in ("en-train", texts), ("en-test", ["1"]), ("de", ["x"]):
        (folder / f"{name}.{format}").write_bytes(file_bytes(part, format))
    (folder / "README.md").write_text(
        f"---\nconfigs:\n- {{config_name: de, data_files: de.{format}}}\n- config_name: en\n  data_files:\n"
        f"  - {{split: train, path: en-train.{format}}}\n  - {{split: test, path: en-test.{format}}}\n---\n"
    )
    assert split(folder, tmp_path / "cache", format="hub", config="en", split="train").texts == texts
    assert split(folder, tmp_path / "cache", format="hub", config="en", split="test").texts == ["1"]
    with pytest.raises(UserError, match="has the splits train, test"):
        split(folder, tmp_path / "cache", format="hub", config="en")
    with pytest.raises(UserError, match=r"(?s)'fr' not found.*`config`"):
        split(folder, tmp_path / "cache", format="hub", config="fr")


def test_only_a_hub_name_needs_the_network(tmp_path):
    assert Source(path="owner/name", format="hub", revision="v1").needs_network
    assert not Source(path=str(tmp_path), format="hub").needs_network
    assert not Source(path="owner/name").needs_network


@pytest.mark.parametrize("option", ["", "sep: ';'", "doublequote: false"])
def test_blank_rows_of_a_hub_csv_are_counted(tmp_path, option):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.csv").write_text("text\n007\n\nb\n")
    (tmp_path / "set/README.md").write_text(
        f"---\nconfigs:\n- {{config_name: default, data_files: a.csv, {option}}}\n---\n"
    )
    result = split(tmp_path / "set", tmp_path / "cache", format="hub")
    assert (result.texts, result.manifests[0]["dropped"]) == (["007", "b"], {"empty": 1})


def test_a_local_hub_folder_has_our_bad_rows(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/train.jsonl").write_text('{"text": "a"}\n{"text\n')
    result = split(tmp_path / "set", tmp_path / "cache", format="hub", bad_rows="skip")
    assert (result.texts, [(row["file"], row["line"]) for row in result.bad_rows]) == (
        ["a"],
        [(str(tmp_path / "set/train.jsonl"), 2)],
    )


def test_a_hub_snapshot_whose_files_are_links_to_blobs(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "blob").write_bytes(COMPRESSORS[".gz"](file_bytes(["a"], "jsonl")))
    (tmp_path / "set/train.jsonl.gz").symlink_to("../blob")
    result = split(tmp_path / "set", tmp_path / "cache", format="hub")
    assert (result.texts, result.origins) == (["a"], [(str(tmp_path / "set/train.jsonl.gz"), 1)])
