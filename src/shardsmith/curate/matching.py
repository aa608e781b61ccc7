"""Find near-duplicates among signatures, one bucket of keys at a time.

A signature is cut into bands, and each band gives a key. Documents that share a key form a group. Each is compared with
the group's leaders, which are its earlier members that matched none, and is a copy if enough of their signatures agree.
So a verdict depends only on earlier documents, and a million copies of one page cost a million comparisons.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.curate.words import PHRASE_BASE
from shardsmith.store.curated import SHEET_ROWS, SIGNATURE_BYTES
from shardsmith.store.matches import Matches
from shardsmith.store.sheets import Sheet

# An entry is a key with the row of its document in the low bits, so that one sort orders both.
ROW_BITS = (SHEET_ROWS - 1).bit_length()
KEYS = 2 ** (64 - ROW_BITS)
# Pages of one template can make a huge group with no copies in it. It keeps its first leader and its latest ones, and
# leaves true copies to their other bands, which the template does not fill.
MOST_LEADERS = 32
LEADERS_AT_ONCE = 2_000_000


class Groups(NamedTuple):
    bounds: np.ndarray  # group `i` keeps its leaders in the slots from `bounds[i]` to `bounds[i + 1]`
    admitted: np.ndarray  # how many leaders each has had
    signatures: np.ndarray  # for each slot
    positions: np.ndarray


def least_agreement(threshold: float) -> int:
    """The bytes of different shingles are equal one time in 256."""
    return ceil(SIGNATURE_BYTES * (threshold + (1 - threshold) / 256))


def as_percent(agreements: np.ndarray) -> np.ndarray:
    return np.rint(100 * (agreements / SIGNATURE_BYTES * 256 - 1) / 255).astype(np.uint8)


def sorted_entries(signatures: np.ndarray, rows: np.ndarray, band_bytes: int) -> np.ndarray:
    """An entry for each band of these rows of a sheet."""
    entries = signatures[rows].view(f"<u{band_bytes}").astype(np.uint64, copy=False)
    entries += np.arange(entries.shape[1], dtype=np.uint64) * PHRASE_BASE
    entries *= PHRASE_BASE
    entries &= ~np.uint64(SHEET_ROWS - 1)
    entries |= rows.astype(np.uint64)[:, None]
    entries = entries.ravel()
    entries.sort()
    return entries


def match_bucket(sheets: Sequence[Sheet], bucket: int, buckets: int, threshold: float) -> Iterator[Matches]:
    """Earlier sheets outrank later ones. The copies found in all buckets together do not depend on their number."""
    shared, rooms = _shared_keys(sheets, KEYS * bucket // buckets, KEYS * (bucket + 1) // buckets - 1)
    turns = np.searchsorted(np.cumsum(rooms), np.arange(0, rooms.sum(), LEADERS_AT_ONCE), side="right")
    for start, stop in pairwise(sorted({*turns.tolist(), len(shared)})):
        keys, bounds = shared[start:stop], np.concatenate([[0], np.cumsum(rooms[start:stop])])
        slots = np.empty((bounds[-1], SIGNATURE_BYTES), np.uint8)
        groups = Groups(bounds, np.zeros(len(keys), np.int64), slots, np.empty(bounds[-1], np.int64))
        for sheet in sheets:
            yield _match_sheet(sheet, keys, groups, least_agreement(threshold))


def _entries(sheet: Sheet, first_key: int, last_key: int) -> np.ndarray:
    return sheet.entries(first_key << ROW_BITS, (last_key + 1 << ROW_BITS) - 1)


def _shared_keys(sheets: Sequence[Sheet], first_key: int, last_key: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys that several documents have, and how many leaders each may need room for."""
    parts = [np.empty(0, np.uint64)]
    for sheet in sheets:
        keys = _entries(sheet, first_key, last_key) >> np.uint64(ROW_BITS)
        enough = MOST_LEADERS + 1
        parts += [keys[:enough], keys[enough:][keys[enough:] != keys[:-enough]]]
    keys = np.concatenate(parts)
    keys.sort()
    shared, followers = np.unique(keys[1:][keys[1:] == keys[:-1]], return_counts=True)
    return shared, np.minimum(followers, MOST_LEADERS)


def _match_sheet(sheet: Sheet, keys: np.ndarray, groups: Groups, needed: int) -> Matches:
    entries = _entries(sheet, int(keys[0]), int(keys[-1]))
    own_keys = entries >> np.uint64(ROW_BITS)
    numbers = np.searchsorted(keys, own_keys)
    members = np.flatnonzero(keys[numbers] == own_keys)
    # Taken document by document, a signature is read once, however many of its bands are in this bucket.
    rows, which = np.unique((entries[members] & np.uint64(SHEET_ROWS - 1)).astype(np.int64), return_inverse=True)
    originals, agreements = _compare(
        sheet.signatures(rows), rows + sheet.first, which, numbers[members], groups, needed
    )
    copies = np.flatnonzero(agreements)
    return Matches(rows[copies] + sheet.first, originals[copies], as_percent(agreements[copies]))


@kernel
def _compare(
    signatures: np.ndarray, positions: np.ndarray, members: np.ndarray, numbers: np.ndarray, groups: Groups, needed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Document `members[i]` joins group `numbers[i]`. For each document: its earliest match, and their agreement."""
    originals, agreements = np.zeros(len(positions), np.int64), np.zeros(len(positions), np.uint8)
    for at in range(len(members)):
        member, group = members[at], numbers[at]
        first, room = groups.bounds[group], groups.bounds[group + 1] - groups.bounds[group]
        admitted, is_copy = groups.admitted[group], False
        for slot in range(first, first + min(admitted, room)):
            agreement = 0
            for place in range(SIGNATURE_BYTES):
                agreement += signatures[member, place] == groups.signatures[slot, place]
            # Two bands of one document can have the same key by chance.
            if agreement >= needed and groups.positions[slot] != positions[member]:
                is_copy = True
                if not agreements[member] or groups.positions[slot] < originals[member]:
                    originals[member], agreements[member] = groups.positions[slot], agreement
        # A group with less than the most room fills it only when its last member comes, whom nobody follows.
        if not is_copy and (admitted < room or room == MOST_LEADERS):
            slot = first + (admitted if admitted < room else 1 + (admitted - 1) % (room - 1))
            for place in range(SIGNATURE_BYTES):
                groups.signatures[slot, place] = signatures[member, place]
            groups.positions[slot] = positions[member]
            groups.admitted[group] += 1
    return originals, agreements
