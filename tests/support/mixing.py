"""Two unlike sources to mix, in the working folder, and the true counts of what a run stored."""

from collections import Counter
from pathlib import Path

import pyarrow as pa

from support.building import plan, run_stages
from support.corpus import documents, write_csv
from support.exporting import Exporter


def source(name, texts, **keys):
    return {"name": name, "path": str(write_csv(Path(f"{name}.csv"), texts)), **keys}


def short_texts(count):
    """Special tokens are a large part of their rows."""
    return [" ".join(["Memo", *text.split()[1 : 4 + len(text) % 9]]) for text in documents(count, seed=1)]


class Mixer(Exporter):
    def __init__(self, **config):
        sources = [source("long", documents(600), weight=3), source("short", short_texts(500), weight=1)]
        super().__init__(sources=sources, objective="tokens", partition={"valid": 0.1}, chunk_mb=0.05, **config)

    def run(self, **changes):
        self.config.update(changes)
        self.build, self.ran = run_stages(plan(**self.config))
        return self

    def weigh(self, *weights):
        for entry, weight in zip(self.config["sources"], weights, strict=True):
            entry["weight"] = weight
        return self

    def rows_of(self, name, partition="train"):
        shards = self.meta["shards"].items()
        paths = [path for path, shard in shards if (shard["source"], shard["partition"]) == (name, partition)]
        return [row for path in paths for row in pa.ipc.open_stream(self.build.output / path).read_all().to_pylist()]

    def copies(self, name):
        """How often each row is stored."""
        return Counter(tuple(row["input_ids"]) for row in self.rows_of(name))

    def tokens(self):
        """Each source's ids in train, less padding, from the rows themselves."""
        return {name: sum(map(real_length, self.rows_of(name))) for name in self.meta["sources"]}


def real_length(row):
    return sum(row.get("seq_lengths") or row.get("attention_mask") or [len(row["input_ids"])])
