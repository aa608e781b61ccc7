import random

import xxhash

from shardsmith.core import hashing
from shardsmith.core.texts import from_bytes


def test_the_compiled_loop_gives_the_digests_of_xxhash(monkeypatch):
    monkeypatch.setattr(hashing, "TEXTS_BEFORE_LOADING", 0)
    draws = random.Random(0)
    texts = [draws.randbytes(length) for _ in range(50) for length in range(140)]
    texts += [byte * length for byte in (b"\0", b"\xff") for length in range(140)]
    assert hashing.hash_each(from_bytes(texts)).tobytes() == b"".join(map(xxhash.xxh3_128_digest, texts))
