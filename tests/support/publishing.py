"""Make real output folders by running every stage in this process."""

import itertools

from shardsmith.config.model import Config
from shardsmith.encode import stage as tokenize
from shardsmith.evaluate import stage as evaluate
from shardsmith.meta import stage as meta
from shardsmith.partition import stage as partition
from shardsmith.pipeline.build import Build
from shardsmith.rows import stage as mask
from shardsmith.split import stage as split
from shardsmith.tokenizer import stage as tokenizer
from support.corpus import write_csv


class Publisher:
    """Its data sets share one cache, so that each tokenizer is fetched once."""

    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()

    def __call__(self, sources, **config):
        """`sources` gives the texts of each source by its name. Returns the output folder."""
        own = self.folder / str(next(self.numbers))
        entries = [
            {"name": name, "path": str(write_csv(own / f"{number}.csv", texts))}
            for number, (name, texts) in enumerate(sources.items())
        ]
        folders = {"output": str(own / "results"), "cache": str(self.folder / "cache")}
        build = Build.freeze(Config(sources=entries, **folders, **config))
        cache, keys = build.cache, build.settings

        for key in build.split_keys:
            split.run(cache, 1, key)
        partition.run(cache, 1, keys["partition"])
        for key in (keys["tokenizer"], *build.baseline_keys):
            if not cache.manifest("tokenizer", key).exists():
                tokenizer.run(cache, 1, key)
        if keys["evaluate"]:
            evaluate.run(cache, 1, keys["evaluate"])
        for chunk in build.chunks:
            if not cache.ids(build.tokenize_key(), chunk["name"]).exists():
                tokenize.run(cache, 1, build.tokenize_key(), chunk["name"])
            mask.run(cache, 1, build.mask_key(), chunk["name"], chunk["labels"])
        meta.run(cache, 1, build.key)
        return build.output
