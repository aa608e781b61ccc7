"""The `mask` job: one chunk's ids and labels in, its shards out."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from shardsmith.core.fingerprints import name_of
from shardsmith.core.labels import LABELS, PARTITIONS
from shardsmith.rows.builder import builder_for
from shardsmith.rows.maker import RowMaker
from shardsmith.store.cache import Cache
from shardsmith.store.files import write_json
from shardsmith.store.ids import read_ids
from shardsmith.store.shards import write_shard
from shardsmith.store.vocabulary import Vocabulary


def run(cache: Cache, threads: int, key: str, chunk: str, labels: str) -> None:
    settings = cache.settings(key)
    documents, engines = read_ids(cache.ids(settings["tokenize"], chunk))
    vocabulary = Vocabulary.load(cache.tokenizer(settings["tokenizer"]))
    objective: Any = SimpleNamespace(**settings["objective"])  # checked already, and pydantic is slow to import
    maker = RowMaker(documents, builder_for(objective, vocabulary))
    document_labels = np.load(cache.labels(labels))

    shards = {}
    for label, name in enumerate(LABELS):
        members = np.flatnonzero(document_labels == label)
        if name not in PARTITIONS:
            maker.ledger.drop_whole(name, members)
        elif len(members):
            rng = np.random.default_rng(int(name_of([settings["seed"], chunk, name]), 16))
            path = cache.shard(key, chunk, labels, name)
            if checksum := write_shard(path, maker.blocks(name, members, rng)):
                stat = path.stat()
                shards[name] = maker.sizes[name] | {
                    "bytes": stat.st_size,
                    "checksum": checksum,
                    "mtime_ns": stat.st_mtime_ns,
                }

    files = cache.relative(*(cache.shard(key, chunk, labels, name) for name in shards))
    counts = maker.ledger.counts | {"engines": engines}
    write_json(cache.mask_manifest(key, chunk, labels), {"files": files, "shards": shards, "counts": counts})
