import re

import pytest
from support.corpus import BERT, GPT2, T5, documents

from shardsmith.config.model import Config
from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.wording import abridged, percent
from shardsmith.report.charts import document_histogram, span_histogram
from shardsmith.report.findings import LIMITS, findings
from shardsmith.report.summary import summary
from shardsmith.store.meta import read_meta

PROSE = documents(80)
WORDS = [f"word {number}" for number in range(500)]
EMOJI = [f"🎉 🎈 note {number}" for number in range(5)]


def problems(output):
    return [f"{problem} {cure}" for problem, cure in findings(read_meta(output))]


@pytest.mark.parametrize(("tokenizer", "objective"), [(BERT, "mlm"), (GPT2, "causal"), (T5, "span")])
def test_a_sound_run_raises_no_alarm(publish, tokenizer, objective):
    assert problems(publish({"prose": PROSE}, tokenizer=tokenizer, objective=objective)) == []


@pytest.mark.parametrize(
    ("texts", "objective", "expected"),
    [
        (EMOJI, {}, r"50% of the tokens are unknown.*`tokenizer`"),
        (PROSE, {"length": 32, "overflow": "truncate"}, r"cut off by truncation.*`objective.overflow`"),
        (PROSE, {"overflow": "drop"}, r"longer than a row.*`objective.overflow`"),
        (PROSE + WORDS[:80], {"min_tokens": 4}, r"50% of the records were dropped as too short"),
        (PROSE, {"length": 512, "pad": True}, r"are padding.*`objective.packing`.*`objective.pad`"),
        (WORDS, {}, r"masked, where 15% was asked for.*`objective.packing`"),
    ],
)
def test_each_problem_comes_with_its_cure(publish, texts, objective, expected):
    output = publish({"text": texts}, tokenizer=BERT, objective={"name": "mlm", **objective})
    (problem,) = problems(output)
    assert re.search(expected, problem)
    assert f"warning  {problem}" in summary(read_meta(output), output)


@pytest.mark.parametrize(
    ("train", "warns"), [("bert", True), ("t5", False), ({"preset": "bert", "max_length": 600}, False)]
)
def test_rows_too_long_for_the_saved_model_configs(publish, train, warns):
    meta = read_meta(publish({"prose": PROSE}, tokenizer=BERT, objective={"name": "mlm", "length": 600}))
    meta["config"]["tokenizer"] = Tokenizer(train=train).model_dump(mode="json")
    assert any("`tokenizer.train.max_length`" in finding.cure for finding in findings(meta)) == warns


@pytest.mark.parametrize(("tokenizer", "warns"), [(BERT, True), (GPT2, False)])
def test_rows_too_long_for_the_model_of_a_fetched_tokenizer(publish, tokenizer, warns):
    said = " ".join(problems(publish({"prose": PROSE}, tokenizer=tokenizer, objective="causal")))
    assert ("Rows have up to 1,024 ids, but the tokenizer says that its model takes 512." in said) == warns


def test_the_summary_gives_the_size_of_a_vocabulary_that_grew(publish):
    output = publish({"prose": PROSE}, tokenizer={"name": GPT2, "add_tokens": ["<new>"]}, objective="causal")
    assert "the vocabulary has 50,258 entries" in summary(read_meta(output), output)


def test_short_rows_shorten_spans(publish):
    said = " ".join(problems(publish({"text": WORDS}, tokenizer=T5, objective="span")))
    assert "The mean span has 1.00 tokens, where 3 was asked for." in said


def test_a_large_sound_source_hides_no_small_broken_one(publish):
    sources = {"prose": PROSE, "emoji": EMOJI} | {f"hollow {number}": [""] for number in range(5)}
    idle, unknown, _empty = problems(publish(sources, tokenizer=BERT, objective="mlm"))
    assert idle.startswith("Nothing was kept from hollow 0, hollow 1, hollow 2 and 2 more sources.")
    assert re.match(r"0.\d% of the tokens are unknown to the tokenizer \(50% in emoji\)\.", unknown)


def test_cures_name_real_keys():
    schema = Config.model_json_schema()
    keys = {key for model in (schema, *schema["$defs"].values()) for key in model.get("properties", ())}
    named = {name for limit in LIMITS for name in re.findall(r"`([a-z_.]+)`", limit.cure)} - {"bad_rows.jsonl"}
    assert {part for name in named for part in name.split(".")} <= keys


def test_figures_are_not_rounded_into_untruth():
    assert [percent(value) for value in (0, 1e-6, 0.15, 0.9999, 1)] == ["0%", "<0.1%", "15%", ">99.9%", "100%"]
    assert [abridged(count) for count in (0, 999, 1250, 999_999, 3 * 10**12)] == ["0", "999", "1.25k", "1M", "3T"]


def test_the_line_falls_between_what_fits_and_what_does_not():
    chart = document_histogram({"7": 1, "112": 4, "128": 2}, longest=127)
    assert [bar[:3] for bar in chart.bars] == [(7, 7, 1), (112, 127, 4), (128, 159, 2)]
    assert chart.mark == chart.bars[2].left == chart.ticks["128"]
    areas = [bar.width * bar.height for bar in chart.bars]
    assert [area / areas[0] for area in areas] == pytest.approx([1, 4, 2])


@pytest.mark.parametrize("longest", [1, 24, 25, 1000])
def test_no_span_is_left_out_of_its_chart(longest):
    chart = span_histogram({str(length): 1 for length in range(1, longest + 1)})
    assert sum(bar.total for bar in chart.bars) == longest
    assert len(chart.bars) <= 24
