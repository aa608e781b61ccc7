from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.corpus import BERT, GPT2, paragraphs
from support.tokenizer_zoo import varied

from shardsmith.core.errors import UserError
from shardsmith.core.hashing import hash_each
from shardsmith.core.texts import from_strings
from shardsmith.encode.encoder import Encoder
from shardsmith.encode.infill import USUAL_SENTINELS, Infiller, find_sentinels
from shardsmith.encode.pipeline import Pipeline
from shardsmith.encode.settings import Infilling
from shardsmith.tokenizer.saving import save_tokenizer

SENTINELS = USUAL_SENTINELS[0]
infiller_of = cache(Infiller)


def with_sentinels(name, folder):
    tokenizer = varied(name)
    tokenizer.add_tokens(list(SENTINELS), special_tokens=True)
    save_tokenizer(tokenizer, folder)
    return tokenizer, folder, Encoder(folder)


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return with_sentinels(GPT2, tmp_path_factory.mktemp("infill"))


def infill(parts, texts, rate=1.0, spm=0.5, seed=0, room=1000):
    """For each text, its ids and their transformed pieces."""
    _, folder, encoder = parts
    texts = from_strings(texts)
    infiller = infiller_of(folder, Infilling(rate, spm, (), seed, room))
    ids, pieces = infiller.encode(texts, hash_each(texts), encoder)
    return [
        (row, [row[stop - length : stop] for length, stop in zip(lengths, np.cumsum(lengths), strict=True)])
        for row, lengths in zip(ids.tolist(), pieces.tolist(), strict=True)
    ]


def three_stretches(tokenizer, piece):
    """The text after each sentinel. In SPM order the first is empty, and the last is the prefix and the middle."""
    pre, suf, mid = (piece.index(token) for token in tokenizer.convert_tokens_to_ids(SENTINELS))
    assert 0 == pre < suf < mid
    end = len(piece) - (piece[-1] in (tokenizer.eos_token_id, tokenizer.sep_token_id))
    return [tokenizer.decode(part) for part in (piece[1:suf], piece[suf + 1 : mid], piece[mid + 1 : end])]


def undo(tokenizer, piece):
    prefix, suffix, middle = three_stretches(tokenizer, piece)
    return prefix + middle + suffix


TEXTS = st.lists(st.sampled_from(["a", " word", "é", "日本語", "🙂", "\n", "  ", "<fim_middle>", "<|endoftext|>"]))


@settings(max_examples=60)
@given(st.lists(TEXTS.map("".join).flatmap(lambda text: st.sampled_from([text, text * 9]))), st.sampled_from([12, 40]))
def test_undoing_gives_the_text_back_and_every_piece_fits(gpt2, texts, room):
    tokenizer = gpt2[0]
    for text, (ids, pieces) in zip(texts, infill(gpt2, texts, rate=0.7, room=room), strict=True):
        if not pieces:
            assert ids == tokenizer.encode(text, split_special_tokens=True)
            continue
        assert "".join(undo(tokenizer, piece) for piece in pieces) == text
        assert sum(map(len, pieces)) == len(ids) and max(map(len, pieces)) <= room
        assert [piece[-1] == tokenizer.eos_token_id for piece in pieces] == [True] * (len(pieces) - 1) + [False]


def test_the_parts_are_tokenized_apart_and_spm_joins_prefix_and_middle(gpt2):
    tokenizer, texts = gpt2[0], [paragraph[:200] for paragraph in paragraphs()[:30]]
    pre, suf, mid = tokenizer.convert_tokens_to_ids(SENTINELS)
    for (psm, _), (spm, _) in zip(infill(gpt2, texts, spm=0), infill(gpt2, texts, spm=1), strict=True):
        prefix, suffix, middle = map(tokenizer.encode, three_stretches(tokenizer, psm))
        assert psm == [pre, *prefix, suf, *suffix, mid, *middle]
        assert spm == [pre, suf, *suffix, mid, *prefix, *middle]


def test_the_shares_are_those_asked_and_cuts_are_uniform_over_characters(gpt2):
    tokenizer = gpt2[0]
    texts = [f"{number:04}日本語🙂🙂" for number in range(6000)]
    transformed = [pieces[0] for _, pieces in infill(gpt2, texts, rate=0.5, spm=0) if pieces]
    assert len(transformed) == pytest.approx(3000, rel=0.05)
    parts = [three_stretches(tokenizer, piece) for piece in transformed]
    cuts = Counter(cut for prefix, suffix, _ in parts for cut in (len(prefix), 9 - len(suffix)))
    assert [cuts[place] for place in range(10)] == pytest.approx([len(parts) / 5] * 10, rel=0.15)
    long = [f"{number} " + "word " * 30 for number in range(1000)]
    suffix_first = sum(
        ids[1] == tokenizer.convert_tokens_to_ids(SENTINELS[1]) for ids, _ in infill(gpt2, long, spm=0.3)
    )
    assert suffix_first == pytest.approx(300, rel=0.15)


def test_a_document_is_transformed_alike_wherever_it_stands_until_the_seed_changes(gpt2, monkeypatch):
    texts = list(paragraphs()[:40])
    first = infill(gpt2, texts, rate=0.5, room=40)
    monkeypatch.setattr("shardsmith.encode.infill.BATCH_BYTES", 2000)
    assert infill(gpt2, ["Another", *texts[::-1]], rate=0.5, room=40)[:0:-1] == first
    assert infill(gpt2, texts, rate=0.5, room=40, seed=1) != first


def test_the_pieces_of_a_long_document_nearly_fill_their_rows(gpt2):
    [(_, pieces)] = infill(gpt2, ["\n".join(paragraphs()[:100])], room=256)
    assert len(pieces) > 10 and np.mean(list(map(len, pieces[:-1]))) > 240


def test_a_tokenizer_that_changes_the_text_loses_none(tmp_path):
    bert = with_sentinels(BERT, tmp_path)
    text = ("Ünï" + " " * 40 + "CÖDE, ") * 50
    [(_, pieces)] = infill(bert, [text], room=20)
    assert max(map(len, pieces)) <= 20
    assert "".join(undo(bert[0], piece) for piece in pieces).replace(" ", "").replace("#", "") == "unicode," * 50


@pytest.mark.parametrize("spellings", USUAL_SENTINELS)
def test_sentinels_are_found_by_spelling_or_by_name(spellings):
    added = [{"id": number, "content": token} for number, token in enumerate(spellings, 7)]
    pipeline = Pipeline([], [], {"type": "BPE", "vocab": {"a": 0, "b": 1, "c": 2}}, added)
    assert find_sentinels(pipeline, ()) == [7, 8, 9]
    assert find_sentinels(pipeline, ("c", "a", "b")) == [2, 0, 1]
    with pytest.raises(UserError, match=r"has no 'd'.*add_tokens"):
        find_sentinels(pipeline, ("a", "b", "d"))
    with pytest.raises(UserError, match=r"fim\.tokens.*add_tokens"):
        find_sentinels(Pipeline([], [], pipeline.model, added[:2]), ())
