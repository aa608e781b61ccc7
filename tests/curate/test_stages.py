"""Curation through whole builds: accounts, reruns, leaks, and what is published."""

import html
import random
from pathlib import Path

import pandas as pd
import pytest
from support.corpus import paragraphs, speeches
from support.curating import random_text, sift
from transformers import AutoTokenizer

import shardsmith
from shardsmith.config.reading import read_config
from shardsmith.core.errors import UserError
from shardsmith.report.summary import summary

FINEWEB = ["gopher_repetition", "gopher_quality", "c4", "fineweb"]
QUESTION = "Which river runs through the old town of Ulm, and in which year was its first stone bridge built?"


def articles():
    """Real prose under a line of boilerplate, long and short."""
    return [f"Home\n{text}" for text in paragraphs()[:300]]


def everything(bench):
    long = [text for text in paragraphs()[300:] if len(text) > 1500 and sift([text], *FINEWEB)[0][1]]
    records = [*articles(), long[0], f"{long[0]} Share <b>this</b> page.", f"{long[2]} {QUESTION.lower()}"]
    source = {
        "path": bench.write("web.jsonl", [{"text": text, "meta": {"score": n}} for n, text in enumerate(records)]),
        "where": {"meta.score": {"min": 10}},
    }
    bench.write("evals/quiz.jsonl", ["Yes.", QUESTION])
    bench.write("evals/other.jsonl", ["Nothing in the corpus says anything like this"])
    return {"sources": source, "filters": FINEWEB, "dedup": "near", "decontaminate": "evals/*.jsonl", "chunk_mb": 0.06}


def test_a_model_gets_the_edited_texts_and_every_drop_is_explained(bench):
    meta = bench.run(**everything(bench)).meta
    output, total = bench.build.output, meta["total"]
    expected = AutoTokenizer.from_pretrained(output / "tokenizer")([text for text, _ in bench.kept])["input_ids"]
    assert sorted(row["input_ids"].tolist() for row in shardsmith.load(output, "train")) == sorted(expected)
    assert len(expected) > 20 and not any(text.startswith("Home") for text, _ in bench.kept)
    assert total["read"] == 303 == total["kept"] + sum(total["dropped"].values())
    assert total["dropped"]["where.meta.score"] == 10 and total["dropped"]["gopher_quality.min_words"] > 10
    assert meta["benchmarks"] == {
        "evals/other.jsonl": {"items": 1, "too_short": 0, "hits": 0},
        "evals/quiz.jsonl": {"items": 2, "too_short": 1, "hits": 1},
    }
    copy, hit = bench.matches
    assert 0.9 < copy.pop("similarity") <= 1
    assert list(copy.values()) == ["web.jsonl", 302, "duplicate", "web.jsonl", 301]
    assert list(hit.values()) == ["web.jsonl", 303, "contaminated", "evals/quiz.jsonl", 2]

    page = (output / "report.html").read_text()
    funnel = page.partition('id="funnels"')[2]
    steps = ["where.meta.score", "gopher_quality.min_words", "c4.min_sentences", "duplicate", "contaminated"]
    assert sorted(steps, key=funnel.index) == steps
    assert f"<mark>{QUESTION.lower()}</mark>" in page
    assert articles()[0][:60] in html.unescape(page)
    assert "Rules for English prose dropped" in summary(meta, output)


def test_an_edit_redoes_only_what_it_changes(bench):
    config = everything(bench)
    chunks = bench.run(**config).ran["curate"]
    assert chunks > 2 and not bench.run(**config).ran
    config["filters"] = ["gopher_repetition", {"gopher_quality": {"min_words": 200}}, {"c4": {"min_sentences": 2}}]
    config["sources"]["where"] = {"meta.score": {"min": 100}}
    assert bench.run(**config).ran["curate"] == chunks and not bench.ran["tokenize"]
    assert not bench.run(**config | {"dedup": {"threshold": 0.9}}).ran["curate"]
    with Path("web.jsonl").open("a") as file:
        file.write('{"text": "One more line of text.", "meta": {"score": 500}}\n')
    content = bench.run(**config).meta["content"]
    assert bench.ran["tokenize"] == 1
    assert bench.run(**config, cache="fresh", output="again").meta["content"] == content


def test_a_python_filter_runs_again_only_when_it_or_its_input_changes(bench):
    def calls():
        lines = Path("calls").read_text().split()
        Path("calls").write_text("")
        return len(lines)

    Path("clean.py").write_text(
        "def tidy(text, url):\n    with open('calls', 'a') as log:\n        print(url, file=log)\n"
        "    return None if url == 'bad' else text\n"
    )
    records = [{"text": text, "url": "good"} for text in articles()]
    config = {"filters": {"python": "clean.py:tidy", "columns": ["url"]}, "chunk_mb": 0.04}
    bench.run(bench.write("a.jsonl", records), **config)
    assert calls() == 300
    bench.run("a.jsonl", **config, dedup="near", decontaminate=bench.write("quiz.jsonl", [QUESTION]))
    assert calls() == 0
    records[7]["url"] = "bad"
    assert bench.label(bench.write("a.jsonl", records), **config).index("python.tidy") == 7
    assert 0 < calls() < 150
    Path("clean.py").write_text(Path("clean.py").read_text() + "# edited\n")
    assert not bench.run("a.jsonl", **config).ran["tokenize"] and calls() == 300


def test_a_missing_detector_is_named_as_pip_knows_it(bench, monkeypatch):
    monkeypatch.setattr("shardsmith.pipeline.stages.curate.find_spec", lambda name: None)
    with pytest.raises(UserError, match="`pip install eldc`"):
        bench.label(bench.write("a.jsonl", ["one"]), filters={"language": "en"})


def test_an_exception_names_the_record(bench):
    Path("clean.py").write_text("def tidy(text):\n    assert 'boom' not in text\n    return text\n")
    with pytest.raises(UserError, match=r"a.jsonl, line 302: the filter clean.py:tidy failed: AssertionError"):
        bench.label(
            bench.write("a.jsonl", ["", *articles(), "boom"]), filters={"python": "clean.py:tidy"}, chunk_mb=0.1
        )


def test_an_edit_moves_no_document_and_parts_no_equal_texts(bench):
    Path("clean.py").write_text("def body(text):\n    return text.partition('|')[2]\n")
    file = bench.write("a.jsonl", [f"{number}|body {number % 150}" for number in range(200)])
    shares = {"partition": {"valid": 0.3}}
    before, after = bench.label(file, **shares), bench.label(file, filters={"python": "clean.py:body"}, **shares)
    assert {new for old, new in zip(before, after, strict=True) if old != new} == {"leak"}
    assert len(set(bench.kept)) == len({text for text, _ in bench.kept}) == 150


@pytest.mark.parametrize("dedup", [False, True, "near"])
def test_an_edit_of_one_copy_hides_no_leak(bench, dedup):
    Path("clean.py").write_text("def tidy(text):\n    return text.removeprefix('Home ')\n")
    sources = [
        {"path": bench.write("web.jsonl", ["Home a page", "another"]), "filters": {"python": "clean.py:tidy"}},
        {"path": bench.write("held.jsonl", ["Home a page"]), "partition": "valid"},
    ]
    assert bench.run(sources, dedup=dedup).fates == ["leak", "train", "valid"]
    if dedup:
        assert [row["matched_file"] for row in bench.matches] == ["held.jsonl"]
    assert bench.label(sources, dedup=dedup, partition={"valid": 0, "keep_leaks": True}) == ["train", "train", "valid"]


def test_a_trained_tokenizer_sees_only_edited_texts_that_are_kept(bench):
    Path("clean.py").write_text("def tidy(text):\n    return None if 'qqqq' in text else text.replace('zzzz', '')\n")
    file = bench.write(
        "a.jsonl", [f"zzzz {text}" for text in speeches()[:8]] + ["qqqq " * 5000] + ["zzzz " * 5000 + "a"]
    )
    tokenizer = {"train": {"preset": "gpt", "vocab_size": 400}}
    bench.run(file, filters={"python": "clean.py:tidy"}, tokenizer=tokenizer)
    pieces = AutoTokenizer.from_pretrained(bench.build.output / "tokenizer").get_vocab()
    assert not any("zz" in piece or "qq" in piece for piece in pieces)


def test_only_training_documents_are_decontaminated(bench):
    rng = random.Random(0)
    file = bench.write("a.jsonl", [f"{random_text(rng, 20)} {QUESTION * (n % 2)}" for n in range(100)])
    shares = {"partition": {"valid": 0.3}}
    quiz = {"path": bench.write("quiz.jsonl", [{"q": QUESTION}]), "column": "q"}
    expected = [
        "contaminated" if n % 2 and old == "train" else old for n, old in enumerate(bench.label(file, **shares))
    ]
    assert bench.run(file, decontaminate={"against": [quiz], "words": 8}, **shares).fates == expected
    assert bench.meta["benchmarks"]["quiz.jsonl"]["hits"] == expected.count("contaminated") == len(bench.matches)


def test_quoted_records_stay_text_in_the_report(bench):
    markup = "<img src=x> one two three four five"
    records = [{"text": markup, "<img>": number} for number in (1, 1, 2)]
    source = {"path": bench.write("<img>.jsonl", records), "where": {"<img>": 1}}
    bench.run(source, dedup="near")
    page = (bench.build.output / "report.html").read_text()
    assert "<img" not in page and page.count(html.escape(markup)) >= 3


def test_exact_copies_are_listed_too(bench):
    bench.run([bench.write("a.jsonl", ["one", "two", "one"]), bench.write('"b".jsonl', ["two"])], dedup=True)
    assert [list(row.values()) for row in bench.matches] == [
        ["a.jsonl", 3, "duplicate", "a.jsonl", 1, 1.0],
        ['"b".jsonl', 1, "duplicate", "a.jsonl", 2, 1.0],
    ]
    assert not {"curate", "match"} & set(bench.build.stages)


def test_where_reads_nulls_bad_numbers_and_missing_columns(bench):
    Path("a.csv").write_text("text,score\na,5\nb,\nc,high\nd,1\n")
    source = {"path": "a.csv", "where": {"score": {"min": 3}}}
    with pytest.raises(UserError, match="line 4: 'score' holds 'high', not a number"):
        bench.run(source)
    assert bench.run(source | {"bad_rows": "skip"}).meta["total"]["dropped"] == {"bad_row": 1, "where.score": 2}
    sparse = [bench.write("web/1.jsonl", ["a"]), bench.write("web/2.jsonl", [{"text": "b", "lang": "en"}])]
    assert bench.label({"path": "web", "where": {"lang": "en"}}) == ["where.lang", "train"]
    for path in ("a.csv", sparse[1]):
        with pytest.raises(UserError, match=r"has the column 'language'. Columns found: 'text', '(score|lang)'"):
            bench.run({"path": path, "where": {"language": "en"}})


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_where_looks_at_each_item_of_a_list(bench, name):
    frame = pd.DataFrame({"text": list("abcd"), "tags": [["mit"], ["mit", "gpl"], [], None], "years": [[1, 2]] * 4})
    frame["none"] = [[]] * 4
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet")
    tests = [({"tags": "mit"}, "ab"), ({"tags": {"not": "gpl"}}, "ac"), ({"years": 2.0, "none": {"not": 1}}, "abcd")]
    for where, kept in tests:
        bench.label({"path": name, "where": where})
        assert "".join(text for text, _ in bench.kept) == kept


@pytest.mark.parametrize("limit", [1, 2, 3, 4, 5, 6, 99])
def test_a_limit_takes_the_first_records_good_or_bad(bench, limit):
    lines = ['{"text": "a"}', "{bad", '{"text": ""}', '{"text": "b"}', "{bad", '{"text": "c"}']
    Path("web").mkdir()
    for name, own in (("1", lines[:4]), ("2", lines[4:])):
        Path(f"web/{name}.jsonl").write_text("\n".join(own))
    meta = bench.run({"path": "web", "bad_rows": "skip"}, limit=limit).meta
    assert meta["total"]["read"] == min(limit, 6)
    assert meta["total"]["dropped"].get("bad_row", 0) == lines[:limit].count("{bad")
    assert [text for text, _ in bench.kept] == [text for text in "abc" if f'{{"text": "{text}"}}' in lines[:limit]]
    assert meta["limit"] == limit and "This is a trial run" in summary(meta, bench.build.output)
    if limit == 1:
        assert bench.label("web", limit=limit) == ["train"]
    else:
        with pytest.raises(UserError, match=r"1\.jsonl, line 2"):
            bench.label("web", limit=limit)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "a.parquet", "a.jsonl.gz"])
def test_a_trial_that_stops_inside_a_file_has_its_other_columns(bench, name):
    frame = pd.DataFrame({"text": [f"text {number}" for number in range(50)], "score": range(50)})
    if "json" in name:
        frame.to_json(name, orient="records", lines="jsonl" in name)
    else:
        getattr(frame, f"to_{name[2:]}")(name, index=False)
    source = {"path": name, "where": {"score": {"min": 2}}, "id": "score"}
    assert bench.run(source, limit=3).fates == ["where.score", "where.score", "train"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filters: [gopher_qualty]", r"filters\[0\].gopher_qualty: unknown key. Did you mean `gopher_quality`"),
        ("sources: {path: a, filters: {c4: {min_sentence: 1}}}", r"filters\[0\].c4.min_sentence: .*`min_sentences`"),
        ("sources: {path: a, where: {a.b: {mn: 1}}}", r"where.a.b.mn: unknown key. Did you mean `min`"),
        ("sources: {path: a, where: {a: {above: 1}}}", "The keys here are: in, not, min, max"),
        ("dedup: fuzzy", "dedup: should be true, false, near"),
        ("dedup: {threshold: 0.1}", "dedup.threshold: should be greater"),
        ("decontaminate: {path: a, weight: 2}", "`weight` does nothing on a benchmark"),
        ("decontaminate: {against: a, words: 4, min_words: 5}", "`min_words` is above"),
    ],
)
def test_a_mistake_in_the_config_is_named(tmp_path, text, message):
    (tmp_path / "base.yaml").write_text("sources: a\ntokenizer: b\nobjective: tokens")
    (tmp_path / "own.yaml").write_text(text.replace("sources: {", "sources:\n- {"))
    with pytest.raises(UserError, match=message):
        read_config([tmp_path / "base.yaml", tmp_path / "own.yaml"])
