import json

import pytest

from shardsmith.core.errors import UserError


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
