import gzip

import pytest

from shardsmith.core.errors import UserError
from shardsmith.split.readers import input_file, read_file
from shardsmith.split.readers.settings import CellColumn, Reading


def record(kind, content, address="a"):
    headers = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {address}\r\nContent-Length: {len(content)}\r\n\r\n"
    return headers.encode() + content + b"\r\n\r\n"


PAGES = ["One.\nTwo.\n", "WARC/1.0\r\n\r\né"]
RECORDS = [record("warcinfo", b"about"), *(record("conversion", page.encode(), len(page)) for page in PAGES)]


@pytest.mark.parametrize("block", [1, 50, 2**20])
def test_pages_with_their_headers_and_lines(tmp_path, monkeypatch, block):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", block)
    (tmp_path / "a.warc.wet.gz").write_bytes(b"".join(map(gzip.compress, RECORDS)))
    batches = list(
        read_file(str(tmp_path / "a.warc.wet.gz"), Reading(cells=(CellColumn("WARC-Target-URI", "id"),)), print)
    )
    assert [text for records in batches for text in records.texts[0].to_pylist()] == PAGES
    assert [cell for records in batches for cell in records.cells[0].values()] == ["10", "13"]
    assert [line for records in batches for line in records.lines] == [8, 17]


def test_a_page_that_is_not_utf8_is_a_bad_row(read):
    result = read("a.wet", record("conversion", b"\xe9") + RECORDS[1], bad_rows="skip")
    assert (result.texts, [row["line"] for row in result.bad_rows]) == (PAGES[:1], [1])


@pytest.mark.parametrize(
    ("rest", "message"),
    [(RECORDS[2][:-6], "ends inside"), (RECORDS[2][:20], "no WARC record"), (record("response", b"<p>"), "raw pages")],
)
def test_a_broken_file_stops_the_run(read, rest, message):
    with pytest.raises(UserError, match=f"line 8: .*{message}"):
        read("a.wet", RECORDS[0] + rest, bad_rows="skip")
