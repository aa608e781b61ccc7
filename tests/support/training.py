"""Run the stages up to a trained tokenizer and its evaluation, in this process."""

from shardsmith.config.model import Config
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stages import Evaluate, PrepareTokenizer
from support.building import run_stages
from support.corpus import write_csv


class Corpus:
    """`sources` gives the texts of each source, and `assigned` the partition of those that go whole to one."""

    def __init__(self, folder, sources, assigned=None, chunk_bytes=10**6, **partition_keys):
        self.names = list(sources)
        self.sources = [
            {
                "name": name,
                "path": str(write_csv(folder / f"{name}.csv", texts)),
                "partition": (assigned or {}).get(name),
            }
            for name, texts in sources.items()
        ]
        self.config = {
            "partition": partition_keys,
            "chunk_mb": chunk_bytes / 1e6,
            "objective": "tokens",
            "cache": str(folder / "cache"),
            "output": str(folder / "results"),
        }

    def build(self, until, tokenizer=None, weights=None, evaluation=None, **train):
        """With no `tokenizer`, one is trained with the keys `train`."""
        sources = [source | {"weight": (weights or {}).get(source["name"])} for source in self.sources]
        tokenizer = tokenizer or {"train": {"preset": "gpt", "vocab_size": 1000, **train}}
        config = Config(sources=sources, tokenizer=tokenizer, evaluation=evaluation, **self.config)
        return run_stages(Build.freeze(config), until, threads=2)[0]

    def sample(self, **train):
        return self.build("partition", **train)[PrepareTokenizer].sample()

    def train(self, **train):
        """The stage, whose `folder` and `manifest` are those of the trained tokenizer."""
        return self.build("tokenizer", **train)[PrepareTokenizer]

    def evaluate(self, baselines=(), documents=1000, **train):
        """The results, and the text of the examples file."""
        evaluation = {"baselines": list(baselines), "documents": documents}
        manifest = self.build("evaluate", evaluation=evaluation, **train)[Evaluate].manifest
        return manifest.comparison, manifest.examples
