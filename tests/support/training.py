"""Run the stages up to a trained tokenizer and its evaluation, in this process."""

from shardsmith.config.partition import Partition
from shardsmith.config.source import Source
from shardsmith.config.training import Evaluation, Training
from shardsmith.evaluate import stage as evaluate
from shardsmith.partition import stage as partition
from shardsmith.split import stage as split
from shardsmith.split.tasks import plan_splits
from shardsmith.store.cache import Cache
from shardsmith.store.files import read_json
from shardsmith.tokenizer import stage as tokenizer
from support.corpus import write_csv


class Corpus:
    """`sources` gives the texts of each source, and `assigned` the partition of those that go whole to one."""

    def __init__(self, folder, sources, assigned=None, chunk_bytes=10**6, **partition_keys):
        self.cache = Cache(folder / "cache")
        self.names = list(sources)
        entries = []
        for name, texts in sources.items():
            source = Source(path=str(write_csv(folder / f"{name}.csv", texts)))
            splits = [self._run(split, "split", **task) for task in plan_splits(source, chunk_bytes, None, [])]
            entries.append({"name": name, "partition": (assigned or {}).get(name), "splits": splits})
        keys = Partition(**partition_keys).model_dump()
        self.partition = self._run(partition, "partition", partition=keys, dedup=False, requested=[], sources=entries)

    def settings(self, weights=None, **train):
        return {
            "train": Training(**{"preset": "gpt", "vocab_size": 1000, **train}).model_dump(mode="json"),
            "partition": self.partition,
            "weights": dict.fromkeys(self.names) | (weights or {}),
        }

    def train(self, **train):
        """The key of the trained tokenizer."""
        return self._run(tokenizer, "tokenizer", **self.settings(**train))

    def fetch(self, name):
        return self._run(tokenizer, "tokenizer", name=name)

    def manifest(self, key):
        return read_json(self.cache.manifest("tokenizer", key))

    def folder(self, key):
        return self.cache.tokenizer(self.manifest(key)["hash"])

    def evaluate(self, key, baselines=None, **keys):
        """The results, and the text of the examples file."""
        settings = {"partition": self.partition, "tokenizer": key, "baselines": baselines or {}}
        key = self._run(evaluate, "evaluate", evaluation=Evaluation(**keys).model_dump(mode="json"), **settings)
        manifest = read_json(self.cache.manifest("evaluate", key))
        return manifest["results"], (self.cache.root / manifest["files"][0]).read_text(encoding="utf-8")

    def _run(self, stage, stage_name, /, **settings):
        key = self.cache.freeze(stage_name, **settings)
        stage.run(self.cache, 2, key)
        return key
