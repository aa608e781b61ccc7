import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.building import plan, run_stages

from shardsmith.core.labels import PARTITIONS
from shardsmith.core.texts import to_strings
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.store.labels import read_labels
from shardsmith.store.meta import read_meta
from shardsmith.store.segments import read_texts


@dataclass
class Workbench:
    """Runs real stages in this process, in the working directory."""

    tokenizer: str

    def write(self, name, records):
        """A record is a text, or a mapping of columns."""
        lines = (json.dumps({"text": record} if isinstance(record, str) else record) + "\n" for record in records)
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("".join(lines))
        return name

    def run(self, sources, until=None, **config):
        config = {"tokenizer": self.tokenizer, "objective": "tokens", "partition": {"valid": 0}} | config
        self.build, self.ran = run_stages(plan(sources=sources, **config), until)
        return self

    def label(self, sources, **config):
        return self.run(sources, "partition", **config).fates

    def _chunks(self):
        return [chunk for source in self.build[Partition].manifest.sources.values() for chunk in source.chunks]

    @property
    def fates(self):
        """Each document's partition or drop reason, in the order of the corpus."""
        labels = (read_labels(self.build.cache, chunk) for chunk in self._chunks())
        return [own.names[code] for own in labels for code in own.codes]

    @property
    def kept(self):
        """Each kept text as the filters left it, with its partition."""
        texts = [text for chunk in self._chunks() for text in to_strings(read_texts(self.build.cache, chunk.chunk))]
        return [(text, fate) for text, fate in zip(texts, self.fates, strict=True) if fate in PARTITIONS]

    @property
    def meta(self):
        return read_meta(self.build.output)

    @property
    def matches(self):
        return [json.loads(line) for line in (self.build.output / "matches.jsonl").read_text().splitlines()]


@pytest.fixture
def bench(tmp_path, monkeypatch, local_bert):
    monkeypatch.chdir(tmp_path)
    return Workbench(local_bert)
