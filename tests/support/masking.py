"""Run the `mask` stage's pure part on ids, with a toy vocabulary or a real one."""

from dataclasses import replace
from functools import cache

import numpy as np

from shardsmith.config.objective import Objective
from shardsmith.core.ragged import Ragged
from shardsmith.rows.builder import builder_for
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


class Masked:
    """The rows that some documents give, as lists."""

    def __init__(self, documents, vocabulary=TOY, seed=0, **objective):
        self.builder = builder_for(Objective(**objective), vocabulary)
        maker = RowMaker(Ragged.from_lists(documents, vocabulary.id_type), self.builder)
        self.blocks = list(maker.blocks("train", np.arange(len(documents)), np.random.default_rng(seed)))
        self.counts, self.size = maker.ledger.counts, maker.sizes["train"]

    def __getitem__(self, column):
        return [row for block in self.blocks for row in block[column].tolist()]

    @property
    def restored(self):
        return [row for block in self.blocks for row in self.builder.restore(block).ids.tolist()]

    @property
    def hidden(self):
        parts = map(self.builder.restore, self.blocks)
        return [row for ids, hidden in parts for row in Ragged(hidden, ids.offsets).tolist()]
