"""`evaluate`: compare the tokenizer with the baselines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from shardsmith.pipeline.stage import Resources, Stage, Task
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.pipeline.stages.tokenizer import Baseline, PrepareTokenizer
from shardsmith.store.cache import key_of
from shardsmith.store.manifests import find_manifest, read_manifest, write_manifest
from shardsmith.store.tokenizers import EvaluationManifest, StoredTokenizer

if TYPE_CHECKING:
    from shardsmith.config.model import Config


class EvaluateSettings(msgspec.Struct, frozen=True):
    documents: int


class Evaluate(Stage[EvaluateSettings, Task]):
    name, version = "evaluate", 1
    libraries = ("tokenizers",)
    settings_type = EvaluateSettings

    @classmethod
    def freeze(cls, config: Config) -> EvaluateSettings | None:
        from shardsmith.config.training import Evaluation

        if config.evaluation is None and config.tokenizer.train is None:
            return None
        return EvaluateSettings((config.evaluation or Evaluation()).documents)

    def needs(self) -> Sequence[str]:
        return Partition.name, PrepareTokenizer.name, Baseline.name

    @cached_property
    def _contenders(self) -> dict[str, StoredTokenizer]:
        """Each tokenizer by its label, the data set's own first."""
        own = self.build[PrepareTokenizer].manifest
        baselines = {}
        if Baseline in self.build:
            baselines = {task.label: self.build[Baseline].stored(task) for task in self.build[Baseline].tasks()}
        label = own.name or "trained"
        return {f"{label} (in use)" if label in baselines else label: own, **baselines}

    @cached_property
    def place(self) -> str:
        contenders = [(label, stored.folder) for label, stored in self._contenders.items()]
        return f"evaluate/{key_of(self.code, self.settings, self.build[Partition].place, contenders)}"

    @cached_property
    def manifest(self) -> EvaluationManifest:
        return read_manifest(self.cache.path(f"{self.place}.json"), EvaluationManifest)

    def tasks(self) -> list[Task]:
        return [Task(self.place, 0)]

    def is_done(self, task: Task) -> bool:
        return find_manifest(self.cache.path(f"{task.place}.json"), EvaluationManifest) is not None

    def run(self, task: Task, threads: int) -> None:
        from shardsmith.evaluate.stage import evaluate
        from shardsmith.tokenizer.training.documents import stored_sources

        own = self.build[PrepareTokenizer]
        manifest = evaluate(
            {label: stored.checked_folder(self.cache) for label, stored in self._contenders.items()},
            stored_sources(self.cache, self.build[Partition].manifest),
            trained_on=own.sample().values() if own.settings.trains else (),
            count=self.settings.documents,
        )
        write_manifest(self.cache.path(f"{task.place}.json"), manifest)

    def resources(self, text_bytes: int) -> Resources:
        return Resources(1500, 20)
