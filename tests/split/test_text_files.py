"""Plain text, and what all text formats share: encodings, compression and the limit on a record."""

import random
import re
import textwrap
from pathlib import Path

import pytest
from support.corpus import documents
from support.splitting import COMPRESSORS, file_bytes

from shardsmith.core.errors import UserError
from shardsmith.split.readers import input_file

TEXT_FORMATS = ["csv", "tsv", "txt", "jsonl", "json"]


def test_a_document_for_each_line_paragraph_or_file(read):
    content = "\none\r\n two \r\n \r\n\nthree"
    lines = read("a.txt", content)
    assert (lines.texts, lines.manifests[0]["dropped"]) == (["one", " two ", " ", "three"], {"empty": 2})
    assert read("a.txt", content, document="paragraph").texts == ["one\n two ", "three"]
    assert read("a.txt", content, document="file").texts == [content]


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_only_line_ends_end_a_line(read, format):
    texts = ["a\0b", "a\x85b", "a\u2028b", "a\u2029b", "a\fb", "a\vb", "a\rb"]
    assert read(f"a.{format}", file_bytes(texts, format)).texts == texts


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "id,text\n1,déjà\n"), ("a.txt", "déjà\n"), ("a.jsonl", '{"text": "déjà"}'), ("a.json", '["déjà"]')],
)
def test_another_encoding_must_be_named(read, name, content, encoding):
    with pytest.raises(UserError, match="`encoding`"):
        read(name, content.encode(encoding))
    assert read(f"{name}.gz", COMPRESSORS[".gz"](content.encode(encoding)), encoding=encoding).texts == ["déjà"]


def test_a_wrong_encoding_is_named(read):
    with pytest.raises(UserError, match=r"a\.txt is not ascii.*`encoding`"):
        read("a.txt", "é", encoding="ascii")


@pytest.mark.parametrize(
    ("document", "texts", "lines"),
    [("line", ["a", "b", "c"], [4, 5, 9]), ("paragraph", ["a", "c"], [4, 9]), ("file", [], [4])],
)
def test_bytes_that_are_not_utf8_are_named_by_line(read, document, texts, lines):
    result = read("a.txt", b"a\n\nb\n\xe9\n\xe9\n\nc\n\n\xe9", document=document, bad_rows="skip")
    assert (result.texts, [row["line"] for row in result.bad_rows]) == (texts, lines)


@pytest.mark.parametrize("ending", [".gz", ".zst", ".bz2", ".xz"])
def test_concatenated_members_are_all_read_and_a_cut_one_is_refused(read, ending):
    texts = documents(40)
    content = b"".join(COMPRESSORS[ending](file_bytes(half, "txt")) for half in (texts[:20], texts[20:]))
    assert read(f"a.txt{ending}", content).texts == texts
    for lost in (1, 100, len(content) - 5):
        with pytest.raises(UserError, match=f"a.txt{ending} cannot be read"):
            read(f"a.txt{ending}", content[:-lost], bad_rows="skip")


@pytest.mark.parametrize("format", [*TEXT_FORMATS, "parquet", "arrow"])
def test_a_record_over_the_limit_is_refused(read, monkeypatch, format):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", 100)
    monkeypatch.setattr(input_file, "MAX_RECORD_BYTES", 1000)
    assert read(f"a.{format}", file_bytes(["a", "b" * 950, "c"], format)).texts == ["a", "b" * 950, "c"]
    with pytest.raises(UserError, match=r"(line|row) \d: this record is over the limit"):
        read(f"a.{format}", file_bytes(["a", "b" * 1001, "c"], format), bad_rows="skip")


def test_plain_text_has_no_column_to_group_by(read):
    with pytest.raises(UserError, match="`group_by: none`"):
        read("a.txt", "a\n", group_by="host")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_separator_ends_a_document(read, newline):
    content = "One.\n\nTwo <|endoftext|>\n<|endoftext|>\n<|endoftext|> \n\nThree.\n<|endoftext|>\n".replace(
        "\n", newline
    )
    with pytest.raises(UserError, match=r'line 4: .*`separator: "<\|endoftext\|>"`'):
        read("a.txt", content)
    result = read("a.txt", content, separator="<|endoftext|>")
    assert (result.texts, result.manifests[0]["dropped"]) == (["One.\n\nTwo <|endoftext|>", "Three."], {"empty": 1})
    assert len(read("a.txt", content, document="line").texts) == 6


PROSE = (Path(__file__).parents[2] / "examples/data/paragraphs.txt").read_text(encoding="utf-8")[:20_000]
PARAGRAPHS = [" ".join(paragraph.split()) for paragraph in PROSE.splitlines()]
SENTENCES = re.split(r"(?<=[.?!]) ", " ".join(PARAGRAPHS))


@pytest.mark.parametrize("gap", ["\n", "\r\n\r\n"])
@pytest.mark.parametrize("width", [50, 72, 120])
def test_wrapped_prose_needs_document(read, width, gap):
    content = gap.join(textwrap.fill(paragraph, width) for paragraph in PARAGRAPHS)
    with pytest.raises(UserError, match=r"wrapped.*`document: file`"):
        read("a.txt", content)
    assert read("a.txt", content, document="file").texts == [content]


@pytest.mark.parametrize(
    "lines",
    [
        PARAGRAPHS,
        SENTENCES,
        [sentence for sentence in SENTENCES if 60 < len(sentence) < 100],
        [re.sub(r"[^\w ]", "", sentence.lower()) for sentence in SENTENCES],
        [sentence[:80] for sentence in SENTENCES],
        [f"this is record number {number:04} of a list in which all have one length" for number in range(99)],
        [f"host{number}.example.org" for number in range(99)],
    ],
)
def test_a_document_a_line_needs_no_setting(read, lines):
    assert read("a.txt", "\n".join(lines)).texts == list(filter(None, lines))


def test_a_list_of_checksums_under_any_name_is_refused(read):
    with pytest.raises(UserError, match="list of checksums"):
        read("hashes.txt", f"{'a1' * 32}  data/00.jsonl.zst\n" * 2)


@pytest.mark.parametrize("ends", [["", "", "", "?"], [". so it goes"]])
def test_lower_case_messages_of_about_one_length_are_not_wrapped_prose(read, ends):
    draw = random.Random(0)
    words = ["a", "the", "quick", "brown", "fox", "jumps", "over", "lazy", "dog"]
    lines = [" ".join(draw.choices(words, k=12)) + draw.choice(ends) for _ in range(200)]
    assert read("a.txt", "\n".join(lines).encode()).texts == lines


def test_wrapped_prose_in_a_script_without_case_is_noticed(read):
    with pytest.raises(UserError, match="wrapped at about"):
        read("a.txt", textwrap.fill("שלום עולם זה משפט ארוך מאוד בעברית עם הרבה מילים. " * 50, 72).encode())
