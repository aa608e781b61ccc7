"""What a reader gives besides the text: each record's line, and the cells of further columns."""

import json

import numpy as np
import pyarrow as pa
import pytest
from support.splitting import table_bytes

from shardsmith.core.cells import Cells
from shardsmith.core.errors import UserError
from shardsmith.core.texts import from_strings, to_strings
from shardsmith.split.readers import read_file
from shardsmith.split.readers.settings import CellColumn, Reading

TYPED_FORMATS = ["jsonl", "json", "parquet", "arrow"]


def save(folder, format, records):
    if format == "jsonl":
        content = "".join(json.dumps(record) + "\n" for record in records).encode()
    elif format == "json":
        content = ("[" + ",\n".join(map(json.dumps, records)) + "]").encode()
    else:
        content = table_bytes(pa.Table.from_pylist(records), format)
    (folder / f"a.{format}").write_bytes(content)
    return str(folder / f"a.{format}")


def cells_of(batches):
    return Cells.concatenate([records.cells[0] for records in batches])


@pytest.mark.parametrize("format", TYPED_FORMATS)
@pytest.mark.parametrize(
    "values",
    [["a", "", None, "7"], [7, None], [0.5, None], [True, False], [[{"role": "user", "content": "é"}], [], None]],
)
def test_cells_keep_their_values(tmp_path, format, values):
    path = save(tmp_path, format, [{"x": value} for value in values * 3])
    assert cells_of(read_file(path, Reading((), (CellColumn("x", "chat"),)), print)).values() == values * 3


def test_the_spelling_of_cells_which_group_by_hashes(tmp_path):
    reading = Reading((), (CellColumn("x", "group_by", is_group=True),))
    path = save(tmp_path, "jsonl", [{"x": value} for value in [1.0, 10**30, ["é", 1], True]])
    assert to_strings(cells_of(read_file(path, reading, print)).texts) == ["1.0", str(10**30), '["\\u00e9", 1]', "true"]
    path = save(tmp_path, "parquet", [{"x": 1.0}, {"x": float("nan")}])
    assert to_strings(cells_of(read_file(path, reading, print)).texts) == ["1", "nan"]


@pytest.mark.parametrize(
    ("name", "content", "settings", "lines"),
    [
        ("a.csv", 'title\n\nid,text\n1,"a\nb"\n\n2,c\n3,d', {}, [4, 7, 8]),
        ("a.txt", "a\r\n\r\nb", {}, [1, 2, 3]),
        ("a.txt", "\na\nb\n\n\nc\n", {"document": "paragraph"}, [2, 6]),
        ("a.json", '[\n{"text":\n"a"},\n\n{"text": "b"},\n\n{"text": "c"},\n{"text": "d"}]', {}, [2, 5, 7, 8]),
        ("a.jsonl", '\n{"text": "a"}\n\n{"text": "b"}', {}, [2, 4]),
        ("a.json", '[\n{"text":\n"a"},\n\n{"text": "b"}, {"text": "c"},\n{"text": "d"}]', {}, [2, 5, 5, 6]),
    ],
)
def test_the_line_on_which_each_record_starts(tmp_path, name, content, settings, lines):
    (tmp_path / name).write_bytes(content.encode())
    batches = read_file(str(tmp_path / name), Reading(**settings), print)
    assert [line for records in batches for line in records.lines] == lines


def test_a_cell_that_is_no_number_is_a_bad_row_in_its_turn(tmp_path):
    (tmp_path / "a.csv").write_text("text,score\na, 3\nb,high\nc\nd,\ne,-1e-2\n")
    cells, skipped = (CellColumn("score", "where", numeric=True),), []
    with pytest.raises(UserError, match=r"line 3: 'score' holds 'high', not a number.*`where`"):
        list(read_file(str(tmp_path / "a.csv"), Reading(cells=cells), print))
    batches = read_file(
        str(tmp_path / "a.csv"), Reading(cells=cells, bad_rows="skip"), lambda *row: skipped.append(row)
    )
    np.testing.assert_equal(cells_of(batches).numbers(), [3, np.nan, -0.01])
    assert [line for _, line, _ in skipped] == [3, 4]


def test_what_spells_a_number():
    cells = Cells.of_fields(from_strings(["+1", ".5", "2.", "1E3", "-Infinity", "NaN", "true", "1,5", "0x1", ""]))
    assert cells.is_number().tolist() == [True] * 6 + [False] * 4
    assert cells.numbers()[:5].tolist() == [1, 0.5, 2, 1000, -np.inf]


@pytest.mark.parametrize("format", TYPED_FORMATS)
def test_a_missing_column_is_null_only_if_it_is_optional(tmp_path, format):
    path = save(tmp_path, format, [{"text": "a", "lang": "en"}] * 2)
    batches = read_file(path, Reading(cells=(CellColumn("language", "where", optional=True),)), print)
    assert cells_of(batches).values() == [None, None]
    assert (batches.report.found, batches.report.columns) == (["text"], ["text", "lang"])
    with pytest.raises(UserError, match=r"'language'.*`id`"):
        list(read_file(path, Reading(cells=(CellColumn("language", "id"),)), print))
