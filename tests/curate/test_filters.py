"""The parity test in heavy_readers/ holds the four filters to datatrove's. These cover what is ours."""

from importlib.util import find_spec

import numpy as np
import pytest
from pydantic import ValidationError
from support.corpus import paragraphs
from support.curating import littered_texts, sift
from support.requirements import require

from shardsmith.config.curation import C4, Condition, Filter, FineWeb, GopherQuality, GopherRepetition
from shardsmith.core.cells import Cells
from shardsmith.core.errors import UserError
from shardsmith.core.texts import from_strings, to_strings
from shardsmith.curate import sieve
from shardsmith.curate.filtering import apply_filters
from shardsmith.curate.filters.where import passes

PROSE = next(text for text in paragraphs() if len(text) > 1500 and text.count(". ") > 6 and text.endswith("."))
SETTINGS = {"gopher_repetition": GopherRepetition, "gopher_quality": GopherQuality, "fineweb": FineWeb}
THRESHOLDS = [
    (name, key) for name, kind in SETTINGS.items() for key in kind.model_fields if key.startswith(("min_", "max_"))
]


def test_plain_prose_passes_all_four():
    assert sift([PROSE], "gopher_repetition", "gopher_quality", "c4", "fineweb") == [(None, PROSE)]


@pytest.mark.parametrize(("name", "key"), THRESHOLDS)
def test_each_threshold_acts_under_its_own_name(name, key):
    text = f"{PROSE}\n\n- # one...\ntwo\n\n{PROSE}"
    off = {other: None for owner, other in THRESHOLDS if owner == name}
    strict = {"min_words": 10**6, "min_word_length": 99, "min_stop_words": 2}.get(key, int(key.startswith("min_")))
    extra = {"stop_words": ["the", "zzz"]} if key == "min_stop_words" else {}
    assert sift([text], {name: off}) == [(None, text)]
    assert sift([text], {name: off | {key: strict} | extra}) == [(f"{name}.{key}", None)]


def test_a_verdict_does_not_depend_on_the_other_texts_of_a_batch():
    texts, filters = littered_texts(150), ("gopher_repetition", "c4", "gopher_quality", "fineweb")
    assert sift(texts, *filters) == [sift([text], *filters)[0] for text in texts]


def test_c4_removes_lines_and_citations():
    text = f"Home\n  {PROSE}[12]\r\nPlease enable JavaScript {{now}}.\nRead our Privacy Policy here.\nNo full stop here"
    assert sift([text], "c4") == [(None, f"{PROSE}\nNo full stop here")]
    assert sift([text], {"c4": {"end_punctuation": True}}) == [(None, PROSE)]
    off = {key: False if field.annotation is bool else None for key, field in C4.model_fields.items()}
    assert sift([text], {"c4": off}) == [(None, text.replace("\r", "").replace("\n  ", "\n"))]
    assert sift(["Home"], {"c4": {"min_sentences": None}}) == [("c4.empty", None)]


def test_no_threshold_changes_an_edited_text():
    def edited(*filters):
        batch = sieve.Sieve(from_strings(littered_texts(100)))
        apply_filters(batch, [Filter.model_validate(entry) for entry in filters], {}, str)
        return to_strings(batch.texts)

    assert edited("gopher_quality", "c4") == edited({"gopher_quality": {"min_words": 1}}, {"c4": {"min_sentences": 1}})


def test_a_text_too_long_to_measure_is_dropped_under_that_reason(monkeypatch):
    monkeypatch.setattr(sieve, "LONGEST_TEXT", len(PROSE.encode()))
    for name in SETTINGS:
        assert sift([f"{PROSE}\nMore.", PROSE], name) == [("too_long", None), (None, PROSE)]


def test_language_judges_a_long_text_by_more_than_its_opening():
    require(find_spec("eldc"), "needs the `language` extra")
    german = "Der Zug fährt heute nicht, weil die Strecke wegen eines Sturms gesperrt ist. "
    texts = [PROSE, german, german * 14 + PROSE * 9, "12345"]
    assert [reason for reason, _ in sift(texts, {"language": "en"})] == [None, "language", None, "language"]


CELLS = ["en", "de", "", "3", "3.0", "12", "True", "9007199254740993", "nan"]


@pytest.mark.parametrize(
    ("condition", "passing"),
    [
        ("en", ["en"]),
        (["en", "de"], ["en", "de"]),
        (3, ["3", "3.0"]),
        ("3", ["3"]),
        (True, ["True"]),
        (9007199254740992, []),
        (9007199254740993, ["9007199254740993"]),
        ({"min": 3, "max": 12, "not": 12}, ["3", "3.0"]),
        ({"max": 0}, []),
        ({"not": ["en", 3]}, ["de", "12", "True", "9007199254740993", "nan"]),
    ],
)
def test_where(condition, passing):
    condition = Condition.model_validate_json(Condition.model_validate(condition).model_dump_json())
    assert np.array(CELLS)[passes(Cells.of_fields(from_strings(CELLS)), condition)].tolist() == passing


def test_nan_counts_as_null_where_it_is_no_text():
    cells = Cells(from_strings(["NaN", "NaN", "100"]), np.array([True, False, True]))
    assert passes(cells, Condition.model_validate({"not": ["spam"]})).tolist() == [False, True, True]


@pytest.mark.parametrize("condition", [None, [], {}, [None], {"min": 2, "max": 1}, {"above": 1}, {"min": "high"}])
def test_a_condition_that_cannot_be_met_is_refused(condition):
    with pytest.raises(ValidationError):
        Condition.model_validate(condition)


@pytest.mark.parametrize(
    "entry", ["gopher", "language", {}, {"c4": {}, "fineweb": {}}, {"python": "a.py"}, {"c4": {}, "columns": ["url"]}]
)
def test_a_filter_that_makes_no_sense_is_refused(entry):
    with pytest.raises(ValidationError):
        Filter.model_validate(entry)


def test_a_python_filter_edits_and_drops_what_is_still_kept(tmp_path):
    (tmp_path / "clean.py").write_text("def tidy(text, url):\n    return url and text.upper().strip('X')\n")
    urls = {"url": Cells.of_fields(from_strings(["u", "", "u", "u"]))}
    lenient = {"fineweb": {"min_punctuated_lines": None, "short_line_length": 0}}
    tidy = {"python": f"{tmp_path}/clean.py:tidy", "columns": "url"}
    assert sift(["é", "b", "x", "a\nb"], lenient, tidy, columns=urls) == [
        (None, "É"),
        ("python.tidy", None),
        ("python.tidy", None),
        ("fineweb.max_newlines", None),
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def tidy(text):\n    return 1 / len(text[1:]) and text", r"row 1: .*ZeroDivisionError.*clean.py, line 2"),
        ("def tidy(text):\n    return True", "row 0: .*returned bool"),
        ("def tidy(text):\n    return '\\ud800'", "row 0: .*UnicodeEncodeError"),
        ("def tidy(text)", "cannot be loaded: SyntaxError"),
        ("def other(text): ...", "has no function `tidy`"),
    ],
)
def test_a_faulty_python_filter_is_named(tmp_path, source, message):
    (tmp_path / "clean.py").write_text(source)
    with pytest.raises(UserError, match=message):
        sift(["ab", "c"], {"python": f"{tmp_path}/clean.py:tidy"})
