import json
import re
import runpy
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.building import build_here
from support.corpus import REPOSITORY, T5, paragraphs, write_csv
from support.masking import (
    EOS,
    SENTINELS,
    TOY,
    UNK,
    Masked,
    distinct_documents,
    random_documents,
    real_tokenizer,
    undo_span,
)
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer

import shardsmith
from shardsmith.commands.inspect import inspect
from shardsmith.commands.verify import verify
from shardsmith.core.errors import UserError
from shardsmith.loader.collator import Collator
from shardsmith.loader.row_list import RowList
from shardsmith.verify.folder import find_faults
from shardsmith.verify.structure import Structure

PACKINGS = ("none", "concatenate", "best_fit")
MODES = {"[NLU]": 55_000, "[S2S]": 55_001, "[NLG]": 55_002}
# As the paper gives them: mode, mean span and rate.
SEVEN = [("[NLU]", 3, 0.15), ("[NLU]", 8, 0.15), ("[S2S]", None, 0.25)]
SEVEN += [("[NLG]", 3, 0.5), ("[NLG]", 8, 0.5), ("[NLG]", 64, 0.15), ("[NLG]", 64, 0.5)]


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modes")
    tokenizer = Tokenizer(models.WordLevel(MODES | {"?": UNK, "<extra_id_0>": SENTINELS[0]}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    (folder / "tokenizer.json").write_text(tokenizer.to_str())
    return replace(TOY, folder=folder)


@pytest.mark.parametrize("packing", PACKINGS)
def test_each_of_ul2s_denoisers_has_its_rate_its_span_and_its_share_of_rows(vocabulary, packing):
    masked = Masked(random_documents([50_000] * 60), vocabulary, name="span", denoisers="ul2", packing=packing)
    groups = defaultdict(list)
    for (number,), inputs, labels in zip(masked["denoiser"], masked["input_ids"], masked["labels"], strict=True):
        spans = int(np.count_nonzero(np.array(labels) >= SENTINELS[-1]))
        hidden = len(labels) - 1 - spans
        groups[number].append((len(inputs) - 2 - spans + hidden, hidden, spans, len(inputs)))
        assert inputs[0] == MODES[SEVEN[number][0]]
        assert SEVEN[number][1] or inputs[-2:] == [SENTINELS[0], EOS] == [labels[0], labels[-1]]
    reported = list(masked.builder.objective.masking(masked.counts))
    for number, (_, mean_span, rate) in enumerate(SEVEN):
        tokens, hidden, spans, inputs = np.array(groups[number]).T
        assert hidden.sum() / tokens.sum() == pytest.approx(rate, rel=0.05)
        assert mean_span is None or hidden.sum() / spans.sum() == pytest.approx(mean_span, rel=0.05)
        assert len(tokens) == pytest.approx(masked.size["rows"] / 7, rel=0.12)
        assert reported[number][1:4] == (hidden.sum() / tokens.sum(), rate, hidden.sum() / spans.sum())
        # Only the denoiser that runs out of sentinels has shorter rows.
        assert (spans.max(), inputs.max()) == (100, 402) if number == 3 else 508 <= inputs.max() <= 512


@pytest.mark.parametrize("packing", PACKINGS)
def test_weights_are_shares_of_rows_even_for_short_documents(packing):
    denoisers = [{"weight": 3}, {"mask_probability": 0.6, "mean_span": 20}]
    masked = Masked(random_documents([8, 12, 5] * 10_000), name="span", length=64, denoisers=denoisers, packing=packing)
    assert np.mean(masked["denoiser"]) == pytest.approx(0.25, abs=0.025)


DENOISER = st.fixed_dictionaries(
    {"mask_probability": st.floats(0.01, 0.95), "prefix": st.sampled_from(["", "[NLU]", "[S2S] [NLG]"])},
).flatmap(lambda keys: st.sampled_from([keys | {"prefix_lm": True}, *(keys | {"mean_span": n} for n in (1, 2.5, 64))]))


@pytest.mark.parametrize("packing", PACKINGS)
@settings(max_examples=80)
@given(
    lengths=st.lists(st.integers(1, 8) | st.integers(1, 200), min_size=1, max_size=15),
    denoisers=st.lists(DENOISER, min_size=1, max_size=3),
    length=st.integers(5, 70),
    sentinels=st.sampled_from([2, 100]),
    pad=st.booleans(),
)
def test_every_token_comes_back_under_stored_and_fresh_masks(
    vocabulary, packing, lengths, denoisers, length, sentinels, pad
):
    documents, vocabulary = distinct_documents(lengths), replace(vocabulary, sentinels=SENTINELS[:sentinels])
    masked = Masked(documents, vocabulary, name="span", denoisers=denoisers, length=length, packing=packing, pad=pad)
    stored, builder = masked.blocks, masked.builder
    for blocks in (stored, [builder.remask(block, np.random.default_rng(1)) for block in stored]):
        text = []
        for block in blocks:
            rows = Structure(builder, text_holds_special=False).check(block)
            columns = (rows[name].tolist() for name in ("denoiser", "input_ids", "labels"))
            for (number,), inputs, labels in zip(*columns, strict=True):
                mode = [MODES[word] for word in denoisers[number]["prefix"].split()]
                assert inputs[: len(mode)] == mode
                assert len(inputs) <= length
                text += [token for token in undo_span(inputs[len(mode) :], labels) if token != EOS]
        assert sorted(text) == [token for ids in documents for token in ids]


def test_fresh_masks_differ_and_the_model_gets_no_extra_column(vocabulary):
    masked = Masked(random_documents([5000]), vocabulary, name="span", denoisers="ul2")
    (block,) = masked.blocks
    fresh = masked.builder.remask(block, np.random.default_rng(1))
    assert fresh["denoiser"].tolist() == masked["denoiser"]
    assert not any(row in masked["labels"] for row in fresh["labels"].tolist())
    rows = [{name: column[row] for name, column in fresh.items()} for row in range(3)]
    for options in ({}, {"max_length": 32}):
        assert set(Collator(masked.builder, **options)(rows)) == {"input_ids", "attention_mask", "labels"}


@pytest.mark.parametrize("max_length", [2, 3, 12, 100])
def test_a_truncated_prefix_lm_row_keeps_its_target_and_the_text_just_before_it(vocabulary, max_length):
    denoisers = [{"prefix": "[S2S]", "prefix_lm": True}]
    masked = Masked(distinct_documents([60, 4]), vocabulary, name="span", denoisers=denoisers)
    (block,) = masked.blocks
    batch = Collator(masked.builder, max_length=max_length)(RowList(block))
    for row, (inputs, labels) in enumerate(zip(masked["input_ids"], masked["labels"], strict=True)):
        kept = min(len(inputs), max_length)
        expected = [inputs[0], *inputs[1 - kept :]] if kept > 2 else [SENTINELS[0], EOS]
        assert batch["input_ids"][row, :kept].tolist() == expected
        assert batch["labels"][row, : len(labels)].tolist() == labels


@pytest.mark.parametrize("prefix", ["[OTHER]", "<extra_id_0>", " "])
def test_a_prefix_that_the_tokenizer_cannot_spell_is_refused(vocabulary, prefix):
    with pytest.raises(UserError, match=r"tokenizer\.add_tokens"):
        Masked([[7]], vocabulary, name="span", denoisers=[{"prefix": prefix}])


def test_the_example_is_sound_and_trains_a_tiny_model(tmp_path, monkeypatch, capsys):
    config = yaml.safe_load((REPOSITORY / "examples" / "ul2.yaml").read_text())
    config["sources"] = [str(write_csv(tmp_path / "a.csv", paragraphs()[:300]))]
    config["objective"]["length"], config["partition"]["valid"] = 32, 0.01
    monkeypatch.chdir(tmp_path)
    output = build_here(**config).output
    verify(output)
    inspect(output, partition="train", rows=1, seed=0, color="never")
    assert re.search(r"denoiser 4: \d\d(\.\d)?% masked, mean span [78]\.\d\d", capsys.readouterr().out)

    data = shardsmith.load(output)
    tokenizer = AutoTokenizer.from_pretrained(data.tokenizer_folder)
    assert {tokenizer.decode(row["input_ids"][:1]) for row in data} == set(MODES)
    before, after = runpy.run_path(str(REPOSITORY / "examples" / "train_t5.py"))["main"](output, 10)
    assert after < before - 0.5

    meta = json.loads((output / "dataset_meta.json").read_text())
    for counts in (meta["total"], *meta["sources"].values()):
        counts["denoisers"]["0"]["spans"] += 1
    assert "`denoisers` differs" in " ".join(fault.problem for fault in find_faults(output, meta))


def test_a_prefix_that_is_not_a_token_is_spelled_out():
    tokenizer, _ = real_tokenizer(T5)
    collate = shardsmith.TextCollator(
        tokenizer, {"name": "span", "denoisers": [{"prefix": "[S2S]", "prefix_lm": True}]}
    )
    (inputs,) = collate(["one two three four five six"])["input_ids"]
    assert re.fullmatch(r"\[S2S\] one[a-z ]*<extra_id_0></s>", tokenizer.decode(inputs))
