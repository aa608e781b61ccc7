import pytest
from support.splitting import csv_bytes

from shardsmith.core.errors import UserError

TEXTS = ["plain", 'a, b; "c" | d', "two\nlines", "é"]


def test_every_cell_is_text(read):
    cells = ["null", "NA", "nan", "007", "1e5", "true", " padded "]
    assert read("a.csv", "\n".join(["text", *cells])).texts == cells


def test_a_quote_inside_an_unquoted_field_is_text(read):
    assert read("a.csv", 'id,text\n1,a 5" disk\n2,a 3" disk\n').texts == ['a 5" disk', 'a 3" disk']


@pytest.mark.parametrize("rest", ["2\tplain\n", '2\tplain\n3\tsix foot 2"\n', '2\t"quoted" words\n'])
def test_a_stray_quote_in_tsv_never_merges_records(read, rest):
    content = 'id\ttext\n0\tfirst\n1\t"never closed\n' + rest
    with pytest.raises(UserError, match=r"a\.tsv, line 3: .*`quote: none`"):
        read("a.tsv", content)
    assert read("a.tsv", content, quote="none").texts == [line.split("\t")[1] for line in content.splitlines()[1:]]


def test_stray_quotes_between_bars_never_merge_records(read):
    with pytest.raises(UserError, match=r"line 2: .*`quote: none`"):
        read("a.csv", 'id|text\n1|"He began\n2|and ended"\n')


@pytest.mark.parametrize("before", range(253, 258))
def test_a_doubled_quote_is_seen_wherever_the_search_for_a_closing_one_pauses(read, before):
    text = "a" * before + '"b'
    assert read("a.csv", csv_bytes([["text"], [text]]).rstrip()).texts == [text]


def test_stray_quotes_in_a_single_column_tsv_are_refused_unless_quote_is_set(read):
    content = 'text\n"one\ntwo"\n'
    with pytest.raises(UserError, match=r"line 2: .*`quote"):
        read("a.tsv", content, bad_rows="skip")
    assert read("a.tsv", content, quote='"').texts == ["one\ntwo"]


def test_a_quote_left_open_is_named_where_it_opens(read):
    content = 'id,text\n1,"two\nlines"\n"2\n","open\n3,c\n'
    with pytest.raises(UserError, match="line 5: a quote opens here and is never closed"):
        read("a.csv", content)
    assert read("a.csv", content, bad_rows="skip").texts == ["two\nlines", "c"]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("above", ["", "\ufeff", "sep=D\n", "Reviews, 2020\n\n", "Text\nExportedDtodayD\nDD\n\n"])
def test_tables_as_people_save_them(read, delimiter, newline, above):
    rows = [["id", " Text ", "x"], *([number, text, ""] for number, text in enumerate(TEXTS))]
    lines = [csv_bytes([row], delimiter=delimiter).decode()[:-2] for row in rows]
    above = above.replace("D", delimiter).replace("\n", newline)
    result = read("a.csv", above + newline.join([*lines[:3], "", *lines[3:], "", ""]))
    assert (result.texts, result.manifests[0]["read"]) == (TEXTS, len(TEXTS))


def test_every_choice_can_be_set_by_hand(read):
    content = "text:wrong\nid:text\n1:'it''s: so'\n"
    assert read("a.dat", content, format="csv", delimiter=":", quote="'", header=2).texts == ["it's: so"]


def test_a_column_by_position(read):
    assert read("a.csv", "1;first\n2;second\n", column=1, header=False).texts == ["first", "second"]
    assert read("a.csv", "1;first\n2;second\n", column=1, header=True).texts == ["second"]
    with pytest.raises(UserError, match="needs `header"):
        read("a.csv", "1;first\n", column=1)
    with pytest.raises(UserError, match="by its position"):
        read("a.csv", "1;first\n", header=False)


def test_a_first_record_longer_than_the_head_sets_the_width(read):
    long = "a, b, c\n" * 200_000
    assert read("a.csv", csv_bytes([[long, 1], ["short", 2]]), column=0, header=False).texts == [long, "short"]


def test_too_many_or_too_few_fields(read):
    content = 'id,text\n1,"a\nb"\n2,c,d\n3\n4,e\n'
    with pytest.raises(UserError, match=r"a\.csv, line 4: .*3 fields where 2.*`bad_rows: skip`"):
        read("a.csv", content)
    result = read("a.csv", content, bad_rows="skip")
    assert result.texts == ["a\nb", "e"]
    assert [(row["file"][-5:], row["line"]) for row in result.bad_rows] == [("a.csv", 4), ("a.csv", 5)]
    assert (result.manifests[0]["read"], result.manifests[0]["dropped"]) == (4, {"bad_row": 2})


def test_a_comma_in_a_single_column_is_not_cut_off(read):
    with pytest.raises(UserError, match=r"line 3: .*2 fields where 1"):
        read("a.csv", "text\nfine\nwell, then\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id;body\n1;a\n", "is missing. Columns found: 'id', 'body'"),
        ("id,kind,body\n1,image,a\n2,text,b\n3,text,c\n", "is missing. Columns found: 'id', 'kind', 'body'"),
        ("word\nfirst\ntext\nlast\n", "is missing. Columns found: 'word'"),
        ('id,body\n1,"a\n\ntext\nb"\n', "is missing. Columns found: 'id', 'body'"),
        ("text,text\na,b\n", "is ambiguous. Columns found: 'text', 'text'"),
        ("Text,TEXT\na,b\n", "is ambiguous. Columns found: 'Text', 'TEXT'"),
    ],
)
def test_a_missing_or_ambiguous_column_lists_those_found(read, content, message):
    with pytest.raises(UserError, match=message):
        read("a.csv", content, bad_rows="skip")


def test_the_exact_name_wins(read):
    assert read("a.csv", "Text,text\na,b\n").texts == ["b"]


def test_empty_texts_are_counted(read):
    for content in ('id,text\n1,\n2,a\n\n3,""\n', 'text\n\na\n""\n'):
        result = read("a.csv", content)
        assert (result.texts, result.manifests[0]["dropped"]) == (["a"], {"empty": 2})


def test_columns_are_joined_without_the_empty_ones(read):
    result = read("a.csv", "body,title\nb,t\n,t\nb,\n,\n", column=["title", "body"], join=": ")
    assert (result.texts, result.manifests[0]["dropped"]) == (["t: b", "t", "b"], {"empty": 1})


@pytest.mark.parametrize(
    ("name", "content", "column", "delimiter"),
    [("a.tsv", "Yes, please\nNo, thanks\n", 0, "tab"), ("a.csv", "1;Yes, please\n2;No, thanks\n", 1, ";")],
)
def test_punctuation_is_not_taken_for_the_delimiter(read, name, content, column, delimiter):
    with pytest.raises(UserError, match="Set `delimiter`"):
        read(name, content, column=column, header=False)
    assert read(name, content, column=column, header=False, delimiter=delimiter).texts == ["Yes, please", "No, thanks"]


def test_a_record_that_looks_like_a_header_does_not_turn_those_above_into_titles(read):
    content = "text\nfirst\ntext;y\na;b\n"
    with pytest.raises(UserError, match="two rows could be the header"):
        read("a.csv", content)
    assert read("a.csv", content, delimiter=",").texts == ["first", "text;y", "a;b"]


@pytest.mark.parametrize("last_newline", ["\n", ""])
@pytest.mark.parametrize(
    ("name", "content", "escape", "texts"),
    [
        ("a.csv", 'id,text\n1,"a \\"b\\", c\\\\"\n2,"C:\\new ""d"""', "quotes", ['a "b", c\\', 'C:\\new "d"']),
        ("a.csv", '"id","text"\n1,"a \\"b\\""\n2,"c\\\nd"\n3,\\N\n4,"\\\\N"', "sql", ['a "b"', "c\nd", "\\N"]),
        ("a.tsv", 'id\ttext\n1\t"a"\\nb\\tc\\\\n\n2\t\\N\n3\t"d\n\\.', "sql", ['"a"\nb\tc\\n', '"d']),
        ("a.tsv", "id\ttext\n1\ta\\\nb\n2\tc\\\td", "sql", ["a\nb", "c\td"]),
        ("a.tsv", "id\ttext\n1\tOne.\\nTwo.", "sql", ["One.\nTwo."]),
        ("a.csv", "id,text\n\\N,a\\nb", "sql", ["a\nb"]),
    ],
)
def test_escapes_must_be_named(read, name, content, escape, texts, last_newline):
    with pytest.raises(UserError, match=f"`escape: {escape}`"):
        read(name, content + last_newline)
    assert read(name, content + last_newline, escape=escape).texts == texts


def test_a_null_is_noticed_anywhere_in_an_export(read):
    content = "id,text\n" + "1,a\n" * 300_000 + "2,\\N\n"
    with pytest.raises(UserError, match=r"line 300002: .*`escape: none`"):
        read("a.csv", content, bad_rows="skip")
    with pytest.raises(UserError, match="`escape: sql`"):
        read("a.csv", "id,text\n2,\\N\n", escape="quotes")
    assert read("a.csv", "id,text\n2,\\N\n", escape="none").texts == ["\\N"]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("text", ["C:\\temp\\new", "$a\\neq\\alpha$", "type \\n or \\N", 'puts("a\\n")', "end, \\"])
def test_backslashes_in_a_valid_table_are_text(read, delimiter, text):
    assert read("a.csv", csv_bytes([["id", "text"], [1, text], [2, "b"]], delimiter=delimiter)).texts == [text, "b"]


def test_a_quoted_null_is_text(read):
    assert read("a.csv", 'id,text\n1,"\\N"\n2,a\\nb\n').texts == ["\\N", "a\\nb"]


def test_spaces_after_commas_are_dropped_only_if_the_header_has_them_too(read):
    assert read("a.csv", 'id, "text", n\n1, "a, b", 2\n2,  c d, 3\n').texts == ["a, b", "c d"]
    assert read("a.csv", 'id, text\n1,"a, b"\n2, c\n').texts == ["a, b", "c"]
    assert read("a.csv", "id,text\n1, a\n2, b\n").texts == [" a", " b"]
    assert read("a.csv", "id, text\n1,a\n2, b\n").texts == ["a", " b"]


@pytest.mark.parametrize("above", [b"1\tplain\t\\N\n" * 400, b'1\t"A quotation"\tx\n'], ids=["nulls", "quotation"])
def test_an_escape_in_an_sql_export_is_noticed_wherever_it_comes(read, above):
    export = b"id\ttext\tnote\n" + above + b"2\tOne.\\nTwo\tx\n"
    with pytest.raises(UserError, match="`escape: sql`"):
        read("a.tsv", export)
    assert read("a.tsv", export, escape="sql").texts[-1] == "One.\nTwo"


def test_latex_in_a_table_with_tabs_is_no_sql_export(read):
    assert read("a.tsv", b"id\ttext\n1\t$\\nu$ and $\\beta$\n").texts == [r"$\nu$ and $\beta$"]
