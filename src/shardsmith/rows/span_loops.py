"""The compiled loops of the `span` objective: cut text after sentences, and hide spans of it."""

import numpy as np

from shardsmith.core.compiled import kernel


@kernel(python_below=1_000_000)
def sentence_cuts(
    ids: np.ndarray, documents: np.ndarray, ends_sentence: np.ndarray, rooms: np.ndarray, cuts: np.ndarray
) -> int:
    """Cut after the last sentence that fits, or else where the row is full. Fills `cuts`, and returns their number.

    Each of `documents` is a start among `ids`, a length, and a place in the stream, which the cuts refer to. Each
    piece takes the next of `rooms`.
    """
    made = 0
    for number in range(len(documents)):
        first, length, place = documents[number, 0], documents[number, 1], documents[number, 2]
        start = first
        while start + rooms[made + number] < first + length:
            cut = full = start + rooms[made + number]
            while cut > start and not ends_sentence[ids[cut - 1]]:
                cut -= 1
            start = cut if cut > start else full
            cuts[made] = place + start - first
            made += 1
    return made


@kernel
def choose(size: int, count: int, taken: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> None:
    """Put `count` distinct numbers below `size` at the start of `chosen`, in order. Every such set is equally likely.

    `taken` is room to work in. It must be all zero, and is left so.
    """
    # Robert Floyd's algorithm, which never has to draw again.
    for top in range(size - count, size):
        pick = int(rng.random() * (top + 1))
        taken[top if taken[pick] else pick] = 1
    # Writing every number and then stepping past only the taken ones is faster than branching.
    found = np.uint64(0)
    for number in range(size):
        chosen[found] = number
        found += np.uint64(taken[number])
        taken[number] = 0


@kernel
def _copy(source: np.ndarray, start: int, stop: int, target: np.ndarray, place: int) -> int:
    """Returns the place after the copy. Unsigned positions spare Numba the check for negative ones."""
    for step in range(stop - start):
        target[np.uint64(place + step)] = source[np.uint64(start + step)]
    return place + stop - start


@kernel(python_below=1_000_000)
def hide_spans(
    ids: np.ndarray,
    amounts: np.ndarray,
    sentinels: np.ndarray,
    inputs: np.ndarray,
    labels: np.ndarray,
    scratch: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Fill `inputs` and `labels` from rows that lie end to end in `ids`, each closed by its EOS.

    `amounts` gives for each row its length, its masked tokens, its spans, and whether its one span is at its end.
    `scratch` is three rows of zeros, each longer than any row.
    """
    taken, span_ends, shown_before = scratch[0], scratch[1], scratch[2]
    row_start = inputs_made = labels_made = 0
    for row in range(len(amounts)):
        length, masked, spans, at_end = amounts[row, 0], amounts[row, 1], amounts[row, 2], amounts[row, 3]
        # Divide the masked tokens into spans: the last of them ends one, and so do some of the others.
        choose(masked - 1, spans - 1, taken, span_ends, rng)
        span_ends[spans - 1] = masked - 1
        # Put each span before an unmasked token of its own, EOS included. So spans never touch, and can be anywhere.
        if at_end:
            shown_before[0] = length - masked - 1
        else:
            choose(length - masked, spans, taken, shown_before, rng)

        read, hidden_before = row_start, 0
        for span in range(spans):
            start = row_start + shown_before[span] + hidden_before
            hidden_before = span_ends[span] + 1
            stop = row_start + shown_before[span] + hidden_before
            inputs_made = _copy(ids, read, start, inputs, inputs_made)
            inputs[inputs_made] = labels[labels_made] = sentinels[span]
            inputs_made += 1
            labels_made = _copy(ids, start, stop, labels, labels_made + 1)
            read = stop
        row_start += length
        inputs_made = _copy(ids, read, row_start, inputs, inputs_made)
        labels_made = _copy(ids, row_start - 1, row_start, labels, labels_made)
