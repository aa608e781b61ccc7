"""What a mixture puts in the shards."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support.corpus import BERT, GPT2, REPOSITORY, T5, documents, speeches
from support.mixing import short_texts, source

import shardsmith
from shardsmith.commands.verify import verify
from shardsmith.core.errors import UserError
from shardsmith.loader.sampler import Sampler
from shardsmith.report.findings import findings
from shardsmith.report.summary import summary

OBJECTIVES = [
    (GPT2, {"name": "tokens"}),
    (BERT, {"name": "tokens", "length": 24, "overflow": "truncate", "min_tokens": 9}),
    (GPT2, {"name": "causal", "length": 64}),
    (GPT2, {"name": "causal", "length": 128, "packing": "best_fit", "overflow": "drop"}),
    (BERT, {"name": "mlm", "length": 32, "pad": True}),
    (BERT, {"name": "mlm", "length": 64, "packing": "concatenate"}),
    (T5, {"name": "span", "length": 48, "max_unknown": 0.01}),
    (T5, {"name": "span", "length": 64, "packing": "best_fit"}),
]


@pytest.mark.parametrize(("tokenizer", "objective"), OBJECTIVES)
def test_the_budget_and_each_share_hold(mixer, tokenizer, objective):
    tokenizer = {"name": tokenizer, "engine": "tokenizers"}
    mixer.weigh(1, 1).run(tokenizer=tokenizer, objective=objective, mix={"tokens": "20k", "max_repeats": 4})
    assert mixer.tokens() == pytest.approx({"long": 10_000, "short": 10_000}, rel=0.006)
    sources = mixer.meta["mix"]["sources"]
    assert {name: facts["tokens"] for name, facts in sources.items()} == mixer.tokens()
    assert sources["long"]["repeats"] < 1 < sources["short"]["repeats"]
    verify(Path("results"))


def test_a_larger_budget_only_adds_documents_and_nothing_held_out_moves(mixer):
    valid = mixer.run(mix=False).meta["valid"]
    before = {"long": Counter(), "short": Counter()}
    for budget in (40_000, 42_000, 60_000):
        mixer.run(mix={"tokens": budget, "max_repeats": 4})
        after = {name: mixer.copies(name) for name in before}
        assert all(before[name] < after[name] for name in before)
        assert mixer.meta["valid"] == valid and not mixer.ran["tokenize"]
        before = after
    assert set(after["long"].values()) == {1} and set(after["short"].values()) == {2, 3}


def test_a_new_budget_redoes_only_the_chunks_whose_documents_change(mixer):
    before = set(mixer.run(mix=16_000).meta["train"])
    after = set(mixer.run(mix=16_400).meta["train"])
    assert mixer.ran == {"mix": 1, "mask": len(after - before), "meta": 1}
    assert after & before and after - before
    assert mixer.weigh(4, 1).run().ran.keys() == {"mix", "mask", "meta"}


def test_a_new_record_gives_what_a_fresh_run_gives(mixer):
    chunks = mixer.run(mix={"max_repeats": 2}).ran["mask"]
    source("long", [*documents(600), "One more record."])
    content = mixer.run().meta["content"]
    assert mixer.ran["tokenize"] == mixer.ran["measure"] == 1 and mixer.ran["mask"] < chunks / 2
    assert mixer.run(cache="other-cache", output="other").meta["content"] == content


def test_reordered_sources_give_what_a_fresh_run_gives(mixer):
    mixer.run(mix=16_000).config["sources"].reverse()
    assert list(mixer.run().meta["mix"]["sources"]) == ["short", "long"]


def test_only_the_seed_of_mix_draws_another_sample(mixer):
    sample = mixer.run(mix=16_000).copies("long")
    assert mixer.run(seed=1, chunk_mb=0.2).copies("long") == sample
    assert mixer.run(mix={"tokens": 16_000, "seed": 1}).copies("long") != sample


def test_records_left_out_are_counted_and_those_that_the_objective_drops_keep_their_reason(mixer):
    whole = mixer.run(objective={"name": "tokens", "min_tokens": 30}, sources=mixer.config["sources"][:1]).meta["total"]
    mixed = mixer.run(mix=20_000).meta["total"]
    left_out = whole["documents"]["train"] - len(mixer.rows_of("long"))
    assert mixed["dropped"] == {"min_tokens": whole["dropped"]["min_tokens"], "not_in_mix": left_out}


def test_each_repeat_has_its_own_masks_and_neighbours(mixer):
    sources = mixer.config["sources"][:1]
    mixer.run(sources=sources, objective={"name": "mlm", "length": 128, "packing": "best_fit"}, mix={"max_repeats": 3})
    total = mixer.meta["total"]
    assert total["repeated"] == 2 * total["documents"]["train"]
    rows = mixer.rows_of("long")
    unmasked = {
        tuple(token if label == -100 else label for token, label in zip(row["input_ids"], row["labels"], strict=True))
        for row in rows
        if row["input_ids"].count(102) > 1  # several documents
    }
    assert len(mixer.copies("long")) == len(rows)
    assert len(unmasked) > 0.8 * sum(row["input_ids"].count(102) > 1 for row in rows)


@pytest.mark.parametrize("budget", [2_000, 30_000, 90_000])
def test_a_source_of_a_few_long_documents_has_one_cut_short(mixer, budget):
    books = source("books", speeches()[1:7], weight=1)
    mixer.run(sources=[mixer.weigh(1, 1).config["sources"][0], books], mix={"tokens": budget, "max_repeats": 9})
    assert mixer.tokens() == pytest.approx({"long": budget / 2, "books": budget / 2}, rel=0.005)
    verify(Path("results"))
    assert mixer.meta["total"]["tokens_dropped"].keys() == {"not_in_mix"}
    stored = mixer.copies("books")
    whole = mixer.run(mix=False).copies("books")
    (cut,) = stored.keys() - whole.keys()
    assert any(document[: len(cut) - 1] == cut[:-1] for document in whole)


def test_equal_texts_and_equal_chunks_are_taken_in_part(mixer):
    for name in ("same-1", "same-2"):
        source(name, ["One text, again and again."] * 500)
    mixer.run(sources=["same-*.csv"], partition={"valid": 0}, chunk_mb=0.02, mix=6_300)
    assert len(mixer.ids("train")) == 700
    verify(Path("results"))


def test_conversations_are_never_cut_and_a_miss_is_reported(mixer):
    turns = '{"messages": [{"role": "user", "content": "Say %d"}, {"role": "assistant", "content": "%s"}]}\n'
    Path("talks.jsonl").write_text("".join(turns % (number, "word " * 100) for number in range(5)))
    template = str(REPOSITORY / "examples/data/chatml.jinja")
    tokenizer = {"name": GPT2, "chat_template": template, "add_tokens": ["<|im_start|>", "<|im_end|>"]}
    mixer.run(sources=[{"path": "talks.jsonl", "chat": "messages"}], tokenizer=tokenizer, partition={"valid": 0})
    whole = mixer.copies("talks.jsonl")
    assert mixer.run(mix=280).copies("talks.jsonl") < whole
    assert "misses the tokens of talks.jsonl" in findings(mixer.meta)[0].problem


def test_true_takes_the_most_that_fits(mixer):
    everything = mixer.run(mix=False).tokens()
    assert mixer.run(mix=True).tokens()["short"] == everything["short"]
    assert mixer.tokens()["long"] == pytest.approx(3 * everything["short"], rel=0.005)


def test_false_is_as_if_there_were_no_weights(mixer):
    content = mixer.run(mix=False).meta["content"]
    assert not mixer.build.stages.keys() & {"measure", "mix"} and "mix" not in mixer.meta
    assert mixer.weigh(None, None).run(mix=None).meta["content"] == content


def test_with_no_weights_the_sources_keep_their_proportions(mixer):
    everything = mixer.weigh(None, None).run().tokens()
    assert mixer.run(mix=True).tokens() == everything and not mixer.ran["mask"]
    halves = {name: tokens / 2 for name, tokens in everything.items()}
    assert mixer.run(mix=sum(everything.values()) // 2).tokens() == pytest.approx(halves, rel=0.005)
    with pytest.raises(UserError, match=f"the sources hold .* fits is {sum(everything.values())}:"):
        mixer.run(mix="1M")


def test_weight_0_leaves_a_source_out_of_train_alone(mixer):
    held_out = source("exam", documents(5, seed=2), partition="test")
    mixer.weigh(1, 0).run(sources=[*mixer.config["sources"], held_out], mix=10_000)
    assert mixer.tokens() == pytest.approx({"long": 10_000, "short": 0, "exam": 0}, rel=0.005)
    counts = mixer.meta["sources"]["short"]
    assert counts["dropped"] == {"not_in_mix": 500 - len(mixer.rows_of("short", "valid"))} and counts["kept"]
    assert mixer.meta["test_size"] == 5
    assert not findings(mixer.run(partition={"valid": 0}).meta)


@pytest.mark.parametrize(("weights", "repeats"), [((3, 1), 1), ((0.7, 0.3), 3), ((0.99, 0.01), 2)])
def test_both_cures_of_a_budget_that_is_too_large_work(mixer, weights, repeats):
    with pytest.raises(UserError, match=f"the source {'long' if weights[1] < 0.1 else 'short'} holds") as error:
        mixer.weigh(*weights).run(mix={"tokens": "200k", "max_repeats": repeats})
    largest, needed = map(int, re.search(r"fits is (\d+).*max_repeats to (\d+)", str(error.value)).groups())
    for fitting, too_much in (((largest, repeats), (largest + 1, repeats)), ((200_000, needed), (200_000, needed - 1))):
        mixer.run(mix=dict(zip(("tokens", "max_repeats"), fitting, strict=True)))
        assert sum(mixer.tokens().values()) == pytest.approx(fitting[0], rel=0.005)
        assert max((mixer.copies("long") + mixer.copies("short")).values()) <= fitting[1]
        with pytest.raises(UserError, match="largest budget"):
            mixer.run(mix=dict(zip(("tokens", "max_repeats"), too_much, strict=True)))


def test_a_weighted_source_with_nothing_left_stops_the_run(mixer):
    with pytest.raises(UserError, match=r"source short has no training document.*`weight: 0`"):
        mixer.run(objective={"name": "tokens", "min_tokens": 50}, mix=True)
    assert mixer.weigh(1, 0).run().tokens()["long"]


def test_repeats_past_the_memory_of_a_job_name_a_chunk_size_that_works(mixer, monkeypatch):
    monkeypatch.setattr("shardsmith.mix.stage.MOST_REPEATED_PIECES", 3000)
    with pytest.raises(UserError, match="set `chunk_mb` to") as error:
        mixer.run(sources=[source("short", short_texts(1000))], chunk_mb=64, mix={"max_repeats": 9})
    assert mixer.run(chunk_mb=float(re.search(r"to (\S+) or less", str(error.value))[1])).meta["train_size"] > 8000


def test_a_trial_takes_the_most_that_fits(mixer):
    tokens = mixer.run(limit=200, mix="10B").tokens()
    assert tokens["long"] == pytest.approx(3 * tokens["short"], rel=0.005)
    assert "cannot fill the budget of 10,000,000,000" in summary(mixer.meta, Path("results"))


def test_the_summary_and_the_report_show_shares_and_repeats(mixer):
    mixer.config["sources"][1]["name"] = "<b>short"
    mixer.run(mix={"max_repeats": 2})
    assert re.search(r"75% long, repeats: 0\.\d+\n +25% <b>short, repeats: 2", summary(mixer.meta, Path("results")))
    section = Path("results/report.html").read_text().partition('id="mix"')[2].partition("</section>")[0]
    assert re.search(r"&lt;b&gt;short<td>[\d,]+<td>[\d,]+\s+<td>2<td>25%<td>25%", section)


def test_the_loader_does_not_apply_the_weights_again(mixer):
    def epoch(**options):
        return sorted(row for batch in Sampler(shardsmith.load("results", "train"), 1, **options) for row in batch)

    meta = mixer.run(mix=3_000).meta
    # The true weights are so near the stored shares that applying them again would seldom show.
    meta["config"]["sources"][1]["weight"] = 30
    Path("results/dataset_meta.json").write_text(json.dumps(meta))
    rows = list(range(meta["train_size"]))
    assert epoch() == rows != epoch(weights={"long": 1, "short": 1})
