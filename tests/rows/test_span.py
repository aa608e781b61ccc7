from collections import Counter

import numpy as np
import pytest
from support.corpus import T5, speeches
from support.masking import EOS, FULL_STOP, SENTINELS, Masked, random_documents, real_tokenizer

from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged


def mean_span(masked):
    return masked.counts["tokens"]["masked"] / sum(masked.counts["span_lengths"].values())


def test_568_packed_ids_become_512_inputs_and_114_labels():
    masked = Masked(random_documents([40] * 500), name="span", packing="concatenate")
    columns = (map(len, rows) for rows in (masked.restored, masked["input_ids"], masked["labels"]))
    shapes = Counter(zip(*columns, strict=True))
    assert shapes[568 + 1, 512, 114] == masked.size["rows"] - 1 == 36


@pytest.mark.parametrize(
    ("settings", "span"),
    [
        ({"mask_probability": 0.15}, 3),
        ({"mask_probability": 0.15, "mean_span": 8}, 8),
        ({"mask_probability": 0.5, "length": 384}, 3),
        ({"mask_probability": 0.15, "independent": True}, 1 / 0.85),
        ({"mask_probability": 0.5, "independent": True, "length": 384}, 2),
    ],
)
def test_rate_and_span_length_are_those_asked_for(settings, span):
    masked = Masked(random_documents([100_000]), name="span", **settings)
    assert masked.counts["tokens"]["masked"] / 100_000 == pytest.approx(settings["mask_probability"], abs=0.003)
    assert mean_span(masked) == pytest.approx(span, rel=0.04)


def test_a_row_of_one_token():
    masked = Masked([[7]], name="span")
    assert (masked["input_ids"], masked["labels"]) == ([[SENTINELS[0], EOS]], [[SENTINELS[0], 7, EOS]])


@pytest.mark.parametrize("independent", [False, True])
def test_a_short_row_is_masked_anywhere_but_at_its_eos(independent):
    hidden = np.array(Masked(random_documents([5] * 4000), name="span", independent=independent).hidden)
    assert hidden.mean(axis=0)[:5] == pytest.approx(0.2, abs=0.03)
    assert not hidden[:, 5].any()


def test_padded_labels_are_ignored_and_as_wide_as_the_longest_target():
    assert Masked([[7]], name="span", pad=True)["labels"] == [[SENTINELS[0], 7, EOS] + [-100] * 111]


def test_a_long_document_is_cut_after_the_last_full_stop_that_fits_or_else_anywhere():
    pieces = [[7, FULL_STOP, 8, FULL_STOP], [9, 10, 11, 12, 13], [14, 15, 16, 17, FULL_STOP], [18, FULL_STOP, 19]]
    masked = Masked([[token for piece in pieces for token in piece]], name="span", length=6, independent=True)
    assert sorted(masked.restored) == [[*piece, EOS] for piece in pieces]


def test_real_speeches_are_cut_at_sentence_ends_and_get_t5s_sentinels():
    tokenizer, vocabulary = real_tokenizer(T5)
    masked = Masked(tokenizer(speeches()[-5:], add_special_tokens=False)["input_ids"], vocabulary, name="span")
    endings = [tokenizer.decode(row[:-1]).rstrip('")')[-1] for row in masked.restored]
    assert len(endings) > 20
    assert set(endings) <= set(".!?")
    assert {row[0] for row in masked["labels"]} == {tokenizer.convert_tokens_to_ids("<extra_id_0>")} == {32099}


def test_a_sentinel_in_the_text_is_refused():
    with pytest.raises(UserError, match="parse_special_tokens"):
        Masked([[7, SENTINELS[3]]], name="span")


@pytest.mark.parametrize(
    "labels", [[SENTINELS[1], 7, EOS], [7, SENTINELS[0], 7, EOS], [SENTINELS[0], EOS], [SENTINELS[0], 7], [EOS], []]
)
def test_labels_that_do_not_match_their_inputs_cannot_be_restored(labels):
    masked = Masked([[7]], name="span")
    with pytest.raises(ValueError, match="a row's"):
        masked.builder.restore(masked.blocks[0] | {"labels": Ragged.from_lists([labels])})
