"""Count the sample's words, which is all that a trainer needs to know of it.

Normalizing and pre-tokenizing are the slow part of training. So the text is first cut at spaces and counted in Arrow,
and the tokenizer sees each distinct piece once.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import xxhash
from tokenizers import Tokenizer

# In characters. Longer runs are cut up: the tokenizer's memory grows with a piece, the trainers' time with the square
# of a word.
LONGEST_PIECE = 10_000
LONGEST_WORD = 256

# No preset has a word that spans the place before a space, unless more white space follows. These first bytes of a
# character rule that out.
NEVER_STARTS_SPACE = np.arange(256) > ord(" ")
NEVER_STARTS_SPACE[[0xC2, 0xE1, 0xE2, 0xE3]] = False


def count_words(texts: Iterable[tuple[pa.LargeStringArray, int]], tokenizer: Tokenizer) -> dict[str, int]:
    """How often each word occurs, given texts and how many times each counts."""
    normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
    pre_tokenize = tokenizer.pre_tokenizer.pre_tokenize_str
    words: dict[str, int] = defaultdict(int)
    for piece, count in _count_pieces(texts):
        for start in range(0, len(piece), LONGEST_PIECE):
            for word, _ in pre_tokenize(normalize(piece[start : start + LONGEST_PIECE])):
                words[word] += count
    for word in [word for word in words if len(word) > LONGEST_WORD]:
        count = words.pop(word)
        for start in range(0, len(word), LONGEST_WORD):
            words[word[start : start + LONGEST_WORD]] += count
    return words


def commonest(words: dict[str, int], max_characters: int) -> dict[str, int]:
    """The most frequent words that fit. A hash breaks ties, because the alphabet's order would favour some scripts."""
    if sum(map(len, words)) <= max_characters:
        return words
    spellings = list(words)
    hashes = np.fromiter((xxhash.xxh3_64_intdigest(word.encode()) for word in spellings), np.uint64)
    order = np.lexsort((hashes, -np.fromiter(words.values(), np.int64)))
    fits = np.cumsum(np.fromiter(map(len, spellings), np.int64)[order]) <= max_characters
    return {spellings[index]: words[spellings[index]] for index in order[fits]}


def _count_pieces(texts: Iterable[tuple[pa.LargeStringArray, int]]) -> Iterator[tuple[str, int]]:
    tables = []
    for array, times in texts:
        if len(array):
            pieces, counts = _cut_at_spaces(array).value_counts().flatten()
            tables.append(pa.table({"piece": pieces, "count": counts.to_numpy() * times}))
    if not tables:
        return
    totals = pa.concat_tables(tables).group_by("piece", use_threads=False).aggregate([("count", "sum")])
    del tables
    for batch in totals.to_batches(max_chunksize=2**14):
        yield from zip(batch["piece"].to_pylist(), batch["count_sum"].to_pylist(), strict=True)


def _cut_at_spaces(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """The same bytes under more offsets. A space stays with the word after it."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8)
    text = np.frombuffer(data, np.uint8, ends[-1])
    is_cut = np.zeros(len(text) + 1, bool)
    is_cut[:-2] = (text[:-1] == ord(" ")) & NEVER_STARTS_SPACE[text[1:]]
    is_cut[ends[1:] - 1] = False  # what follows a text's last byte belongs to the next text
    is_cut[: ends[0]] = False
    is_cut[ends] = True
    cuts = np.flatnonzero(is_cut)
    return pa.LargeStringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), data)
