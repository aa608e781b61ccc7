"""Byte-pair merging over counted words, with the result of the BPE trainer of `tokenizers`.

That trainer takes no counts, so it has to read every word as often as it occurs. Like it, this one merges the
commonest pair, from left to right within a word, and breaks ties in favour of the lowest ids.

The words lie end to end in one array, as a linked list of tokens, and each pair keeps a list of its positions. So a
merge costs only as much as the places that it changes. A pair gains positions only once, when the newer of its two
tokens is made; from then on its count can only fall.
"""

import heapq

import numpy as np

from shardsmith.core.compiled import kernel

BOUNDARY = -1  # in place of a token: stands before, between and after the words
NONE = -1  # in place of a pair or an entry


def find_merges(tokens: np.ndarray, weights: np.ndarray, first_id: int, most: int) -> list[tuple[int, int]]:
    """Up to `most` pairs of ids, of which the first makes the token `first_id`, the next the one after it, and so on.

    `weights` gives, for each position in `tokens`, how often its word occurs.
    """
    left, right = tokens[:-1], tokens[1:]
    starts = np.flatnonzero((left != BOUNDARY) & (right != BOUNDARY)).astype(np.int32)
    by_newer_token = starts[np.argsort(np.maximum(left, right)[starts], kind="stable")]
    merges = _merge(tokens.astype(np.int32), weights, by_newer_token, first_id, max(most, 0))
    return [(left, right) for left, right in merges.tolist()]


@kernel(python_below=30_000)
def _merge(tokens: np.ndarray, weights: np.ndarray, unlisted: np.ndarray, first_id: int, most: int) -> np.ndarray:
    """`unlisted` holds the positions at which a pair starts that is on no list yet. A pair is known by its number."""
    size = len(tokens)
    before, after = np.empty(size, np.int32), np.empty(size, np.int32)
    pair_at = np.empty(size, np.int32)
    for position in range(size):
        before[position], after[position], pair_at[position] = position - 1, position + 1, NONE
    # Each merge of two tokens lists at most two positions more. Memory that is never reached costs nothing.
    counts, first_entry = np.empty(3 * size, np.int64), np.empty(3 * size, np.int32)
    entry_position, next_entry = np.empty(3 * size, np.int32), np.empty(3 * size, np.int32)
    # For each older token, on the left and on the right: the last newer token that it was seen with, and their pair.
    seen_with, seen_pair = np.zeros(2 * (first_id + most), np.int32), np.empty(2 * (first_id + most), np.int32)
    seen_with[:] = BOUNDARY

    merges = np.empty((most, 2), np.int32)
    queue = [(0, 0, NONE)]  # minus the count, both ids in one number, the pair; this last item ends the merging
    pairs, entries, unlisted_count = 0, 0, len(unlisted)
    for step in range(most):
        first_new_pair = pairs
        for index in range(unlisted_count - 1, -1, -1):  # backwards, so that each list runs from left to right
            position = unlisted[index]
            left, right = tokens[position], tokens[after[position]]
            newer, slot = (right, 2 * left) if left < right else (left, 2 * right + 1)
            if seen_with[slot] != newer:
                seen_with[slot], seen_pair[slot] = newer, pairs
                counts[pairs], first_entry[pairs] = 0, NONE
                pairs += 1
            pair = seen_pair[slot]
            pair_at[position] = pair
            counts[pair] += weights[position]
            entry_position[entries], next_entry[entries] = position, first_entry[pair]
            first_entry[pair] = entries
            entries += 1
        for pair in range(first_new_pair, pairs):
            position = entry_position[first_entry[pair]]
            ids = np.int64(tokens[position]) << 32 | tokens[after[position]]
            heapq.heappush(queue, (-counts[pair], ids, pair))

        ids, best = _pop_commonest(queue, counts)
        if best == NONE:
            return merges[:step]
        merges[step, 0], merges[step, 1] = ids >> 32, ids & 0xFFFFFFFF

        unlisted_count, entry = 0, first_entry[best]
        while entry != NONE:
            position, entry = entry_position[entry], next_entry[entry]
            if pair_at[position] != best:  # another merge has taken one of its tokens
                continue
            previous, absorbed = before[position], after[position]
            following = after[absorbed]
            for broken in (previous, position, absorbed):
                if pair_at[broken] != NONE:
                    counts[pair_at[broken]] -= weights[position]
                    pair_at[broken] = NONE
            tokens[position], after[position], before[following] = first_id + step, following, position
            # If the previous token was merged just now, it is among the unlisted already.
            if tokens[previous] != BOUNDARY and tokens[previous] != tokens[position]:
                unlisted[unlisted_count] = previous
                unlisted_count += 1
            if tokens[following] != BOUNDARY:
                unlisted[unlisted_count] = position
                unlisted_count += 1
    return merges


@kernel
def _pop_commonest(queue: list[tuple[int, int, int]], counts: np.ndarray) -> tuple[int, int]:
    """Counts fall while their pairs wait in the queue, so one that is out of date goes back in with its true count."""
    while True:
        negated_count, ids, pair = heapq.heappop(queue)
        if pair == NONE or -negated_count == counts[pair]:
            return ids, pair
        if counts[pair] > 0:
            heapq.heappush(queue, (-counts[pair], ids, pair))
