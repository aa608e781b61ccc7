"""`match`: find near-duplicates across the corpus, a bucket of signature keys at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING

import msgspec

from shardsmith.core.labels import PARTITIONS
from shardsmith.pipeline.stage import Resources, Stage, Task, Workload, minutes
from shardsmith.pipeline.stages.curate import Curate, curated_chunks
from shardsmith.store.cache import key_of
from shardsmith.store.curated import SHEET_ROWS, SIGNATURE_BYTES

if TYPE_CHECKING:
    from shardsmith.config.model import Config

BUCKET_ENTRIES = 8_000_000  # a document has an entry for each band
USUAL_DOCUMENT_BYTES = 200  # at the least, for a guess at the buckets before the documents are counted


class MatchSettings(msgspec.Struct, frozen=True):
    threshold: float
    bands: int
    ranks: dict[str, int]  # for each source, that of the partition which takes it whole, or else that of train


@dataclass(frozen=True)
class Bucket(Task):
    number: int
    count: int


class Match(Stage[MatchSettings, Bucket]):
    name, version, unit = "match", 1, "bucket"
    settings_type = MatchSettings

    @classmethod
    def freeze(cls, config: Config) -> MatchSettings | None:
        if not (near := config.near_dedup):
            return None
        ranks = {source.label: PARTITIONS.index(source.partition or "train") for source in config.sources}
        return MatchSettings(near.threshold, SIGNATURE_BYTES // near.band_bytes, ranks)

    def needs(self) -> Sequence[str]:
        return [Curate.name]

    @cached_property
    def _corpus(self) -> tuple[list[tuple[str, int]], int]:
        """Each sheet with the position of its first document, highest rank first; and how many documents they sign."""
        ranked, position, signed = [], 0, 0
        for source, chunk, curated in curated_chunks(self.build):
            assert curated
            for number, sheet in enumerate(curated.sheets):
                ranked.append((-self.settings.ranks[source], position + number * SHEET_ROWS, sheet))
            position, signed = position + chunk.documents, signed + curated.kept
        return [(sheet, first) for _, first, sheet in sorted(ranked)], signed

    def _buckets_for(self, documents: int) -> int:
        return max(1, ceil(documents * self.settings.bands / BUCKET_ENTRIES))

    def tasks(self) -> list[Bucket]:
        sheets, signed = self._corpus
        count = self._buckets_for(signed)
        folder = f"match/{key_of(self.code, self.settings.threshold, sheets, count)}"
        return [Bucket(f"{folder}/{number}", self.build.text_bytes // count, number, count) for number in range(count)]

    def is_done(self, task: Bucket) -> bool:
        return self.cache.path(task.table).exists()

    def run(self, task: Bucket, threads: int) -> None:
        from shardsmith.curate.matching import match_bucket
        from shardsmith.store.matches import write_matches
        from shardsmith.store.sheets import Sheet

        sheets = [Sheet(self.cache.path(table), first) for table, first in self._corpus[0]]
        write_matches(
            self.cache.path(task.table), match_bucket(sheets, task.number, task.count, self.settings.threshold)
        )

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        return Workload(self._buckets_for(self.build.text_bytes // USUAL_DOCUMENT_BYTES), self.build.text_bytes)

    def resources(self, text_bytes: int) -> Resources:
        """The time follows the number of documents, so allow for very short ones."""
        return Resources(900, minutes(text_bytes, 30))
