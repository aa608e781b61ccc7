"""Make real output folders by running every stage in this process."""

import itertools

from support.building import build_here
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
        return build_here(sources=entries, **folders, **config).output
