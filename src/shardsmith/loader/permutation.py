"""A shuffle that is computed position by position, and so takes no memory however many rows there are."""

import numpy as np

ROUNDS = 6


def permute(positions: np.ndarray, size: int, seed: tuple[int, ...], turn: np.ndarray | int) -> np.ndarray:
    """Where a shuffle of `range(size)` sends these positions. Each seed has a different shuffle for each `turn`.

    A Feistel network permutes all numbers of some even count of bits. One that lands past `size` goes through again.
    """
    keys = np.random.SeedSequence(seed).generate_state(ROUNDS, np.uint64)
    half = max(((size - 1).bit_length() + 1) // 2, 2)
    numbers = positions.astype(np.uint64)
    turns = np.broadcast_to(turn, len(numbers)).astype(np.uint64) << 32
    pending = np.arange(len(numbers))
    while len(pending):
        left, right = numbers[pending] >> half, numbers[pending] & ((1 << half) - 1)
        salt = turns[pending]
        for key in keys:
            left, right = right, left ^ (_scramble(right + salt + key) >> (64 - half))
        numbers[pending] = left << half | right
        pending = pending[numbers[pending] >= size]
    return numbers.astype(np.int64)


def _scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64's mixing steps."""
    numbers = (numbers ^ (numbers >> 30)) * 0xBF58476D1CE4E5B9
    return (numbers ^ (numbers >> 27)) * 0x94D049BB133111EB
