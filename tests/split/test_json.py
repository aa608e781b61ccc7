import json

import pandas as pd
import pytest

from shardsmith.core.errors import UserError
from shardsmith.split.readers import input_file


def as_file(name, lines):
    """The records on lines 2, 3 and so on."""
    return "\n" + "\n".join(lines) + "\n" if name == "a.jsonl" else "[\n" + ",\n".join(lines) + "\n]"


both = pytest.mark.parametrize("name", ["a.jsonl", "a.json"])


@both
def test_nested_keys_and_positions(read, name):
    content = as_file(name, ['{"a": {"b": "x", "c": ["y"]}, "d.e": "z", " Text": "t"}'])
    for column, text in ("a.b", "x"), ("a.c.0", "y"), ("d.e", "z"), ("text", "t"):
        assert read(name, content, column=column).texts == [text]
    assert read(name, as_file(name, ['["x", "y"]']), column=1).texts == ["y"]
    assert read(name, as_file(name, ['"bare"', '"strings"'])).texts == ["bare", "strings"]


@both
def test_unused_keys_may_hold_anything(read, name):
    values = ["1", '"a"', "NaN", "[{}]", '"\\ud800"', "1" * 40]
    assert read(name, as_file(name, [f'{{"x": {value}, "text": "a"}}' for value in values])).texts == ["a"] * 6


@both
def test_null_and_empty_texts_are_counted(read, name):
    result = read(name, as_file(name, ['{"text": null}', '{"text": ""}', '{"text": "a"}']))
    assert (result.texts, result.manifests[0]["dropped"]) == (["a"], {"empty": 2})


@both
@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ('{"text": "\\ud800"}', "lone surrogate"),
        ('{"text": 7}', "a number, not text"),
        ('{"text": ["a"]}', "a list, not text"),
        ('{"body": "a"}', "keys found: 'body'"),
    ],
)
def test_bad_records(read, name, record, cause):
    content = as_file(name, ['{"text": "a"}', record, '{"text": "b"}'])
    with pytest.raises(UserError, match=f"line 3: .*{cause}"):
        read(name, content)
    result = read(name, content, bad_rows="skip")
    assert (result.texts, [row["line"] for row in result.bad_rows]) == (["a", "b"], [3])


@both
def test_skipping_does_not_hide_a_wrong_column(read, name):
    with pytest.raises(UserError, match=r"is missing\. Columns found: 'meta', 'meta\.body'"):
        read(name, as_file(name, ['{"meta": {"body": "a"}}']), bad_rows="skip")


def test_a_broken_line_can_be_skipped(read):
    content = '{"text": "a"}\n{"text": "cut\n{"text": "x"}{"text": "y"}\n{"text": "b"}'
    result = read("a.jsonl", content, bad_rows="skip")
    assert (result.texts, [row["line"] for row in result.bad_rows]) == (["a", "b"], [2, 3])


@pytest.mark.parametrize(
    "content", ['[{"text": "a"},\n', '[{"text": "a"}\n{"text": "b"}]', '[{"text": "a"}]\n[{"text": "b"}]', '[\n{"te']
)
def test_a_broken_array_stops_the_run_even_when_skipping(read, content):
    with pytest.raises(UserError, match=r"a\.json, line 2"):
        read("a.json", content, bad_rows="skip")


@pytest.mark.parametrize("indent", [None, 2])
def test_records_one_after_another_in_a_json_file(read, indent):
    assert read("a.json", "\n".join(json.dumps({"text": text}, indent=indent) for text in "ab")).texts == ["a", "b"]


@both
def test_nan_is_a_missing_text(read, name):
    result = read(name, as_file(name, ['{"text": NaN}', '{"text": "a"}']))
    assert (result.texts, result.manifests[0]["dropped"]) == (["a"], {"empty": 1})


@both
def test_lines_may_end_with_cr(read, name):
    result = read(name, '{"text": "a"}\r{}\r{"text": "b"}\r', bad_rows="skip")
    assert (result.texts, [row["line"] for row in result.bad_rows]) == (["a", "b"], [2])


@pytest.mark.parametrize("block", [7, 2**20])
@pytest.mark.parametrize(("indent", "end"), [(None, ""), (None, "\n"), (2, "\n")])
def test_records_under_a_key(read, monkeypatch, block, indent, end):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", block)
    rows = [{"text": "a"}, {"text": "b"}, {"text": "c"}]
    wrapper = {"about": "é" * 999, "page": {"n": 1, "rows": rows}, "other": [{"text": "x"}, {"text": "y"}]}
    content = json.dumps(wrapper, indent=indent, ensure_ascii=False) + end
    for bad_rows in "error", "skip":
        with pytest.raises(UserError, match="`records: other`"):
            read("a.json", content, bad_rows=bad_rows)
    assert read("a.json", content, records="other").texts == ["x", "y"]
    assert read("a.json", content, records="page.rows").texts == ["a", "b", "c"]
    with pytest.raises(UserError, match=r"under 'about'.*'page'.*`records`"):
        read("a.json", content, records="about", bad_rows="skip")
    with pytest.raises(UserError, match=r"a\.json, line \d"):
        read("a.json", content.rstrip()[:-1], records="page.rows", bad_rows="skip")


def test_records_under_a_key_on_each_line(read):
    assert read("a.jsonl", '{"data": ["a", "b"]}\n{"data": []}\n{"data": ["c"]}', records="data").texts == [
        "a",
        "b",
        "c",
    ]


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_named_jsonl_is_not_skipped_line_by_line(read, indent):
    content = json.dumps([{"text": "a"}, {"text": "b"}], indent=indent)
    with pytest.raises(UserError, match="`format: json`"):
        read("a.jsonl", content, bad_rows="skip")
    assert read("a.jsonl", content, format="json").texts == ["a", "b"]


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_a_table_that_pandas_saved_by_row_number(read, orient):
    table = pd.DataFrame({"id": [1, 2], "text": ["a", "b"]})
    with pytest.raises(UserError, match='orient="records", lines=True'):
        read("a.json", table.to_json(orient=orient), bad_rows="skip")
    assert read("a.json", table.to_json(orient="records", lines=True)).texts == ["a", "b"]


def test_a_list_on_each_line_is_not_taken_for_one_array(read):
    content = '[{"text": "a"}]\n[{"text": "b"}]\n'
    with pytest.raises(UserError, match="line 1: the record has no 'text'"):
        read("a.jsonl", content)
    assert read("a.jsonl", content, column="0.text").texts == ["a", "b"]
