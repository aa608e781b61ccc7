"""Run the `mask` stage's pure part on ids, with a toy vocabulary or a real one."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from shardsmith.config.objective import Objective
from shardsmith.core.ragged import Ragged
from shardsmith.rows.builder import builder_for
from shardsmith.rows.documents import Documents
from shardsmith.rows.maker import RowMaker
from shardsmith.store.vocabulary import Vocabulary
from shardsmith.tokenizer.description import describe

PAD, EOS, UNK, BOS, MASK, FULL_STOP = range(6)
FIRST_WORD, FIRST_SENTINEL = 6, 60_099
SENTINELS = list(range(FIRST_SENTINEL, FIRST_SENTINEL - 100, -1))


def toy_vocabulary(**changes):
    """Like BERT's, with T5's sentinels. An odd id continues the word before it."""
    size = changes.get("size", FIRST_SENTINEL + 1)
    is_word = np.arange(size) >= FIRST_WORD
    vocabulary = Vocabulary(
        size=size,
        pad=PAD,
        bos=BOS,
        eos=EOS,
        unk=UNK,
        mask=MASK,
        prefix=[BOS],
        suffix=[EOS],
        special=[PAD, EOS, UNK, BOS, MASK, *SENTINELS],
        sentinels=SENTINELS,
        sentence_ends=[FULL_STOP],
        word_continuations=np.packbits(is_word & (np.arange(size) % 2 == 1)).tobytes().hex(),
        word_parts=np.packbits(is_word).tobytes().hex(),
    )
    return replace(vocabulary, **changes)


TOY = toy_vocabulary()


@cache
def real_tokenizer(name):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    return tokenizer, describe(tokenizer)


def distinct_documents(lengths):
    """Documents in which no id comes twice, so that each can be traced."""
    return Ragged.from_lengths(np.arange(FIRST_WORD, FIRST_WORD + sum(lengths)), lengths).tolist()


def random_documents(lengths):
    return Ragged.from_lengths(np.random.default_rng(0).integers(FIRST_WORD, 50_000, sum(lengths)), lengths).tolist()


def undo_span(inputs, labels):
    """A `span` row as it was before masking, worked out in plain Python."""
    labels = labels[: len(labels) - labels.count(-100)]
    assert inputs[-1] == labels[-1] == EOS
    assert labels[0] == SENTINELS[0]
    spans = {}
    for token in labels[:-1]:
        if token in SENTINELS:
            span = spans[token] = []
        else:
            span.append(token)
    assert list(spans) == [token for token in inputs if token in SENTINELS] == SENTINELS[: len(spans)]
    assert all(spans.values())
    assert not any(left in spans and right in spans for left, right in pairwise(inputs))
    return [original for token in inputs for original in spans.get(token, [token])]


class Masked:
    """The rows that some documents give, as lists."""

    def __init__(self, documents, vocabulary=TOY, seed=0, *, trained=None, whole=None, members=None, **objective):
        labelled = objective.pop("labelled", False)
        self.builder = builder_for(Objective(**objective), vocabulary)
        flags = trained and Ragged.from_lists(trained, bool).values
        documents = Documents(Ragged.from_lists(documents, vocabulary.id_type), flags, whole)
        self.maker = RowMaker(documents, self.builder, labelled)
        members = np.arange(len(documents)) if members is None else np.array(members, np.int64)
        self.blocks = list(self.maker.blocks("train", members, np.random.default_rng(seed)))
        self.counts, self.size = self.maker.ledger.counts, self.maker.sizes["train"]

    def __getitem__(self, column):
        return [row for block in self.blocks for row in block[column].tolist()]

    @property
    def restored(self):
        return [row for block in self.blocks for row in self.builder.restore(block).ids.tolist()]

    @property
    def hidden(self):
        parts = map(self.builder.restore, self.blocks)
        return [row for ids, hidden in parts for row in Ragged(hidden, ids.offsets).tolist()]
