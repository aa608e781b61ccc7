"""Count the sample's words, which is all that a trainer needs to know of it.

Normalizing and pre-tokenizing every document is the slow part of plain training. Both counters here find the same
words without it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import xxhash
from tokenizers import Tokenizer

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_arrow, to_arrow, to_strings
from shardsmith.encode.engine.pre_tokenizing import byte_spelling
from shardsmith.encode.engine.splitting import Matcher
from shardsmith.encode.pipeline import GPT2_WORDS

Texts = Iterable[tuple[pa.LargeStringArray, int]]  # with how many times each counts
Words = dict[str, int]

# In characters. Longer runs are cut up: the tokenizer's memory grows with a stretch, and the trainers' time with the
# square of a word.
LONGEST_STRETCH = 10_000
LONGEST_WORD = 256
STRETCHES_PER_CALL = 32
SMALL_SAMPLE_BYTES = 100_000  # the tokenizer splits this much sooner than Numba starts


def count_words(texts: Texts, tokenizer: Tokenizer, breaks: str) -> Words:
    """`breaks` are ASCII characters, the newline among them, before which a word always ends.

    Each distinct stretch between them is handled once.
    """
    normalize, pre_tokenize = tokenizer.normalizer.normalize_str, tokenizer.pre_tokenizer.pre_tokenize_str
    words: Words = defaultdict(int)
    for count, stretches in _stretches_by_count(texts, breaks):
        for lines in _joined(stretches):
            for word, _ in pre_tokenize(normalize(lines)):
                words[word] += count
    return _cut_long_words(words)


def count_gpt_words(texts: Texts, tokenizer: Tokenizer) -> Words:
    """For GPT-2's pre-tokenizer with no normalizer, whose pattern the fast engine can follow."""
    matcher, pre_tokenize = Matcher(GPT2_WORDS), tokenizer.pre_tokenizer.pre_tokenize_str
    words: Words = defaultdict(int)
    bytes_seen, tallies = 0, []
    for array, times in texts:
        whole = from_arrow(array)
        bytes_seen += len(whole.values)
        if bytes_seen < SMALL_SAMPLE_BYTES:
            for word, _ in chain.from_iterable(map(pre_tokenize, to_strings(whole))):
                words[word] += times
        else:
            tallies.append(_tally(matcher.split(whole).texts, times))
    spell = byte_spelling()
    for batch in _totals(tallies):
        spellings = to_strings(spell(from_arrow(batch["text"])))
        for word, count in zip(spellings, batch["count_sum"].to_pylist(), strict=True):
            words[word] += count
    return _cut_long_words(words)


def commonest(words: Words, max_characters: int) -> Words:
    """The most frequent words that fit. A hash breaks ties, because the alphabet's order would favour some scripts."""
    if sum(map(len, words)) <= max_characters:
        return words
    spellings = list(words)
    hashes = np.fromiter((xxhash.xxh3_64_intdigest(word.encode()) for word in spellings), np.uint64)
    order = np.lexsort((hashes, -np.fromiter(words.values(), np.int64)))
    fits = np.cumsum(np.fromiter(map(len, spellings), np.int64)[order]) <= max_characters
    return {spellings[index]: words[spellings[index]] for index in order[fits]}


def _cut_long_words(words: Words) -> Words:
    for word in [word for word in words if len(word) > LONGEST_WORD]:
        count = words.pop(word)
        for start in range(0, len(word), LONGEST_WORD):
            words[word[start : start + LONGEST_WORD]] += count
    return words


def _joined(stretches: list[str]) -> Iterator[str]:
    """Several stretches as the lines of one text, because a call of the tokenizer costs more than a short stretch."""
    lines = [
        stretch[start : start + LONGEST_STRETCH]
        for stretch in stretches
        for start in range(0, len(stretch), LONGEST_STRETCH)
    ]
    for start in range(0, len(lines), STRETCHES_PER_CALL):
        yield "\n".join(lines[start : start + STRETCHES_PER_CALL])


def _stretches_by_count(texts: Texts, breaks: str) -> Iterator[tuple[int, list[str]]]:
    """Batches of distinct stretches, each with the number of times that every one of them occurs."""
    for batch in _totals([_tally(_cut_before(array, breaks), times) for array, times in texts]):
        by_count = defaultdict(list)
        for stretch, count in zip(batch["text"].to_pylist(), batch["count_sum"].to_pylist(), strict=True):
            by_count[count].append(stretch)
        yield from by_count.items()


def _tally(texts: Ragged, times: int) -> pa.Table:
    distinct, counts = to_arrow(texts).value_counts().flatten()
    return pa.table({"text": distinct, "count": counts.to_numpy() * times})


def _totals(tallies: list[pa.Table]) -> list[pa.RecordBatch]:
    """Each distinct `text` with its `count_sum`. The list of tallies is emptied, to free their memory."""
    if not tallies:
        return []
    totals = pa.concat_tables(tallies).group_by("text", use_threads=False).aggregate([("count", "sum")])
    tallies.clear()
    return totals.to_batches(max_chunksize=2**14)


def _cut_before(texts: pa.LargeStringArray, breaks: str) -> Ragged:
    """The same bytes under more offsets."""
    whole = from_arrow(texts)
    is_break = np.isin(np.arange(256), list(breaks.encode()))
    is_cut = np.append(is_break[whole.values], True)
    is_cut[whole.offsets] = True
    return Ragged(whole.values, np.flatnonzero(is_cut))
