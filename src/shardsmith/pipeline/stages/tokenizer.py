"""`tokenizer`: fetch or train the tokenizer, and save it for every later job. `baseline` fetches others to compare."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from shardsmith.core.errors import UserError
from shardsmith.pipeline.stage import Resources, Stage, Task
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.store.cache import key_of
from shardsmith.store.damage import Damaged
from shardsmith.store.manifests import read_manifest, write_manifest
from shardsmith.store.tokenizers import StoredTokenizer, store_tokenizer

if TYPE_CHECKING:
    from shardsmith.config.model import Config
    from shardsmith.config.tokenizer import Tokenizer
    from shardsmith.tokenizer.training.sample import Portion


class TokenizerSettings(msgspec.Struct, frozen=True):
    origins: dict[str, str]  # for each tokenizer by its label, a hash of what it is fetched or trained from
    trains: bool = False


@dataclass(frozen=True)
class NamedTokenizer(Task):
    label: str


class TokenizerStage(Stage[TokenizerSettings, NamedTokenizer]):
    version = 1
    libraries = ("transformers", "tokenizers", "sentencepiece")
    settings_type = TokenizerSettings

    @classmethod
    def folder_name(cls) -> str:
        return "tokenizer"

    def tasks(self) -> list[NamedTokenizer]:
        trained_on = self.build[Partition].place if self.settings.trains else None
        return [
            NamedTokenizer(f"tokenizer/{key_of(self.code, origin, trained_on)}", 0, label)
            for label, origin in self.settings.origins.items()
        ]

    def stored(self, task: NamedTokenizer) -> StoredTokenizer:
        return read_manifest(self.cache.path(f"{task.place}.json"), StoredTokenizer)

    def is_done(self, task: NamedTokenizer) -> bool:
        # In full, because a compute node that met the damage later may have no network to mend it.
        try:
            self.stored(task).checked_folder(self.cache)
        except Damaged:
            return False
        return True

    def files_to_force(self) -> list[Path]:
        """Only the manifests. The output has links to the other files, and would take their removal for a change."""
        return [self.cache.path(f"{place}.json") for place in self.places()]

    def fetch(self, task: NamedTokenizer, settings: Tokenizer) -> None:
        from shardsmith.tokenizer.fetching import fetch

        with tempfile.TemporaryDirectory() as draft:
            commit = fetch(settings, Path(draft), refresh=self.name in self.build.plan.forced)
            if _origin_of(settings) != self.settings.origins[task.label]:
                raise UserError(f"{settings.name} changed during the run. Run again once nothing is writing to it.")
            stored = store_tokenizer(self.cache, task.place, Path(draft), settings.name)
        write_manifest(self.cache.path(f"{task.place}.json"), msgspec.structs.replace(stored, commit=commit))

    def resources(self, text_bytes: int) -> Resources:
        return Resources(1200, 20, is_brief=True)

    def runs_on_login_node(self) -> bool:
        """Fetching needs the network, which compute nodes may not have. Training is heavy, and needs none."""
        return not self.settings.trains


class PrepareTokenizer(TokenizerStage):
    name = "tokenizer"

    @classmethod
    def freeze(cls, config: Config) -> TokenizerSettings:
        tokenizer = config.tokenizer
        if tokenizer.train is None:
            return TokenizerSettings({str(tokenizer.name): _origin_of(tokenizer)})
        recipe = tokenizer.model_dump(mode="json", include={"train", "add_tokens"})
        return TokenizerSettings({"trained": key_of(recipe, _weights(config))}, trains=True)

    def needs(self) -> Sequence[str]:
        return [Partition.name] if self.settings.trains else []

    @cached_property
    def manifest(self) -> StoredTokenizer:
        return self.stored(self.tasks()[0])

    @cached_property
    def folder(self) -> Path:
        return self.manifest.checked_folder(self.cache)

    def run(self, task: NamedTokenizer, threads: int) -> None:
        if self.settings.trains:
            self._train(task, threads)
        else:
            self.fetch(task, self.build.config.tokenizer)
        self.check_fit()

    def sample(self) -> dict[str, Portion]:
        """What a trained tokenizer learns from."""
        from shardsmith.tokenizer.training.documents import stored_sources
        from shardsmith.tokenizer.training.sample import draw_sample

        config = self.build.config
        assert config.tokenizer.train
        sources = stored_sources(self.cache, self.build[Partition].manifest)
        return draw_sample(sources, _weights(config), config.tokenizer.train)

    def _train(self, task: NamedTokenizer, threads: int) -> None:
        from shardsmith.tokenizer.training import train

        with tempfile.TemporaryDirectory() as draft:
            facts = train(self.sample(), self.build.config.tokenizer, Path(draft), threads)
            stored = store_tokenizer(self.cache, task.place, Path(draft), None)
        write_manifest(self.cache.path(f"{task.place}.json"), msgspec.structs.replace(stored, training=facts))

    def check_fit_if_stored(self) -> None:
        """If it is not, its own job checks."""
        if self.is_done(self.tasks()[0]):
            self.check_fit()

    def check_fit(self) -> None:
        """Refuse an objective or an export that the tokenizer cannot serve, before any text is tokenized."""
        from shardsmith.export.check import check_end_of_text
        from shardsmith.pipeline.stages.encode import Tokenize
        from shardsmith.rows.builder import builder_for
        from shardsmith.store.vocabulary import Vocabulary

        vocabulary = Vocabulary.load(self.folder)
        builder_for(self.build.config.objective, vocabulary)
        check_end_of_text(self.build.config.export, vocabulary)
        self.build[Tokenize].check_fit()

    def resources(self, text_bytes: int) -> Resources:
        if train := self.build.config.tokenizer.train:
            return Resources(train.memory_mb(self.build.text_bytes / 1e6), 120, most_threads=2**16)
        return super().resources(text_bytes)


class Baseline(TokenizerStage):
    name = "baseline"

    @classmethod
    def freeze(cls, config: Config) -> TokenizerSettings | None:
        from shardsmith.config.tokenizer import Tokenizer

        names = config.evaluation.baselines if config.evaluation else []
        return TokenizerSettings({name: _origin_of(Tokenizer(name=name)) for name in names}) if names else None

    def run(self, task: NamedTokenizer, threads: int) -> None:
        from shardsmith.config.tokenizer import Tokenizer

        self.fetch(task, Tokenizer(name=task.label))


def _origin_of(tokenizer: Tokenizer) -> str:
    from shardsmith.tokenizer.origin import origin

    return key_of(origin(tokenizer))


def _weights(config: Config) -> dict[str, float | None]:
    return {source.label: source.weight for source in config.sources}
