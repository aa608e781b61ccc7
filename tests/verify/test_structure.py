"""Whatever an objective makes must pass, and each kind of damage to a row must not."""

import re

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from support.masking import BOS, EOS, FULL_STOP, MASK, PAD, SENTINELS, TOY, UNK, Masked, random_documents
from support.masking import toy_vocabulary as toy

from shardsmith.config.objective import Objective
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.verify.structure import Structure

WORD = 77
SHARES = st.sampled_from([0, 0.1, 0.5])
OPTIONS = {
    "name": st.sampled_from(["tokens", "causal", "mlm", "span"]),
    "length": st.integers(4, 40),
    "overflow": st.sampled_from(["split", "truncate", "drop"]),
    "pad": st.booleans(),
    "min_tokens": st.integers(0, 3),
    "max_unknown": st.sampled_from([1, 0.5]),
    "add_bos": st.sampled_from([None, True, False]),
    "add_eos": st.booleans(),
    "packing": st.sampled_from([None, "none", "concatenate", "best_fit"]),
    "mask_probability": st.sampled_from([0.01, 0.15, 0.9]),
    "mask_token_share": SHARES,
    "random_token_share": SHARES,
    "whole_words": st.booleans(),
    "mean_span": st.sampled_from([1, 3, 20]),
    "independent": st.booleans(),
    "denoisers": st.sampled_from([None, [{"mean_span": 2, "mask_probability": 0.5}, {"prefix_lm": True}]]),
}
ONE_DENOISER = ("mask_probability", "mean_span", "independent")
VOCABULARIES = [TOY, toy(bos=None, prefix=[]), toy(pad=None, bos=EOS, prefix=[], suffix=[]), toy(pad=EOS, size=70_000)]


def test_the_property_below_tries_every_option():
    assert OPTIONS.keys() == Objective.model_fields.keys()


@settings(max_examples=500)
@given(st.fixed_dictionaries(OPTIONS), st.sampled_from(VOCABULARIES), st.booleans(), st.data())
def test_all_that_an_objective_makes_passes(options, vocabulary, text_holds_special, data):
    tokens = [UNK, FULL_STOP, WORD, WORD + 1, *([EOS, MASK, PAD, BOS] if text_holds_special else [])]
    documents = data.draw(st.lists(st.lists(st.sampled_from(tokens), min_size=1, max_size=60), min_size=1, max_size=6))
    if options["denoisers"]:
        options = {name: value for name, value in options.items() if name not in ONE_DENOISER}
    try:
        masked = Masked(documents, vocabulary, **options)
    except UserError:
        reject()
    structure = Structure(masked.builder, text_holds_special)
    real = sum(len(structure.check(block)["input_ids"].values) for block in masked.blocks)
    assert real == masked.size["tokens"]


def put(column, position, value):
    """`position` is an index, or finds one in the row."""

    def damage(row):
        row[column][position(row) if callable(position) else position] = value

    return damage


def labelled(row):
    return next(position for position, label in enumerate(row["labels"]) if label != -100)


def unlabelled(row):
    return row["labels"].index(-100, 1)


def swap_sentinels(row):
    swapped = {SENTINELS[0]: SENTINELS[1], SENTINELS[1]: SENTINELS[0]}
    row.update({name: [swapped.get(token, token) for token in ids] for name, ids in row.items()})


MLM, SPAN, CAUSAL = ({"name": name, "length": 64} for name in ("mlm", "span", "causal"))
PADDED, ALONE, LABELLED = {"pad": True}, {"packing": "none"}, {"labelled": True}
DAMAGE = [
    ({"name": "tokens"}, put("input_ids", 3, TOY.size), f"the id {TOY.size} in input_ids, out of range"),
    ({"name": "tokens"}, put("input_ids", 0, WORD), f"lacks the special id {BOS}"),
    ({"name": "tokens"}, put("input_ids", -1, WORD), f"lacks the special id {EOS}"),
    ({"name": "tokens"}, lambda row: row.update(input_ids=[BOS, EOS]), "holds no text"),
    ({"name": "tokens"}, lambda row: row.update(input_ids=[]), "has no input_ids"),
    ({"name": "tokens", "length": 42}, lambda row: row["input_ids"].insert(1, WORD), "more than 42 ids"),
    (MLM, put("labels", labelled, -7), "the id -7 in labels"),
    (MLM, put("labels", labelled, PAD), f"the special id {PAD} as a label"),
    (MLM, put("input_ids", labelled, EOS), "in place of a masked token"),
    (MLM, put("input_ids", unlabelled, MASK), "a mask token with no label"),
    (MLM, lambda row: row.update(labels=[-100] * len(row["labels"])), "has no label"),
    (MLM, lambda row: row["labels"].pop(), "differ in length"),
    (MLM | PADDED, lambda row: row["input_ids"].pop(), "not padded to 64"),
    (MLM | PADDED, put("input_ids", -1, WORD), "wrong padding in input_ids"),
    (MLM | PADDED, put("labels", -1, WORD), "wrong padding in labels"),
    (MLM | PADDED, put("token_type_ids", 2, 1), "wrong padding in token_type_ids"),
    (MLM | PADDED, put("attention_mask", -1, 1), "wrong padding in attention_mask"),
    (MLM | PADDED, put("attention_mask", 0, 100), "has 100 in its attention_mask"),
    (MLM | PADDED, lambda row: row.update(attention_mask=[0] * 64), "nothing but padding"),
    (SPAN, lambda row: row["labels"].pop(0), "one span for each sentinel"),
    (SPAN, lambda row: row["labels"].pop(), "do not end in EOS"),
    (SPAN, lambda row: row["labels"].insert(1, -100), "-100 inside its labels"),
    (SPAN, lambda row: row.update(input_ids=[WORD, EOS], labels=[EOS]), "no masked span"),
    (SPAN, swap_sentinels, "out of order"),
    (SPAN | PADDED, put("labels", -1, WORD), "wrong padding in labels"),
    (CAUSAL, put("seq_lengths", 0, 0), "a piece of length 0"),
    (CAUSAL, put("seq_lengths", 0, 65), "add up to more than 64"),
    (CAUSAL | ALONE, put("input_ids", 9, BOS), "a BOS inside a piece"),
    (CAUSAL | ALONE | LABELLED, put("labels", 3, WORD), f"the label {WORD}, which is not its id"),
    (CAUSAL | ALONE | LABELLED, lambda row: row.update(labels=[-100] * 64), "has no label"),
    ({"name": "tokens"} | LABELLED, lambda row: row["labels"].pop(), "labels and inputs of two lengths"),
    (SPAN | {"denoisers": [{}]}, put("denoiser", 0, 1), "the unknown denoiser 1"),
    (SPAN | {"denoisers": [{"prefix_lm": True}]}, lambda row: row["input_ids"].insert(-1, WORD), "not at its end"),
    (CAUSAL | ALONE | {"add_bos": True}, put("input_ids", 0, WORD), f"lacks the special id {BOS}"),
    (CAUSAL | ALONE, put("input_ids", 41, WORD), "does not end in EOS"),
    (CAUSAL | ALONE, put("input_ids", 9, EOS), "an EOS inside a piece"),
    (CAUSAL | ALONE, put("input_ids", -1, WORD), "wrong padding in input_ids"),
]


@pytest.mark.parametrize(("objective", "damage", "problem"), DAMAGE, ids=[case[2] for case in DAMAGE])
def test_damage_is_named(objective, damage, problem):
    masked = Masked(random_documents([40] * 5), **objective)
    (block,) = masked.blocks
    columns = {name: masked[name] for name in block}
    row = {name: rows[2] for name, rows in columns.items()}
    damage(row)
    damaged = {
        name: Ragged.from_lists([*rows[:2], row[name], *rows[3:]], block[name].values.dtype)
        for name, rows in columns.items()
    }
    with pytest.raises(ValueError, match=f"^(row 1,002|a row's) .*{re.escape(problem)}"):
        Structure(masked.builder, text_holds_special=False, labelled="labelled" in objective).check(
            damaged, first_row=1000
        )
