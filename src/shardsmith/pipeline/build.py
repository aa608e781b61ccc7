"""A build: one config, frozen into the keys that name every file of a run."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from shardsmith.config.model import Config
from shardsmith.config.tokenizer import Tokenizer
from shardsmith.config.training import Evaluation
from shardsmith.core.fingerprints import name_of
from shardsmith.store.cache import Cache
from shardsmith.store.files import read_json


@dataclass
class Build:
    cache: Cache
    key: str  # that of the `meta` stage, whose settings lead to those of every other

    @classmethod
    def freeze(cls, config: Config) -> Build:
        cache = Cache(_plain_path(Path(config.cache)))
        partition = _freeze_partition(cache, config)
        tokenizer = _freeze_tokenizer(cache, config, partition)
        key = cache.freeze(
            "meta",
            config=config.model_dump(mode="json"),
            output=str(Path(config.output).resolve()),
            partition=partition,
            tokenizer=tokenizer,
            evaluate=_freeze_evaluation(cache, config, partition, tokenizer),
        )
        return cls(cache, key)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.cache.settings(self.key)

    @cached_property
    def config(self) -> Config:
        return Config.model_validate(self.settings["config"])

    @property
    def output(self) -> Path:
        return Path(self.config.output)

    @property
    def receipt(self) -> Path:
        """Stands for the published folder, which Snakemake would delete before a rerun if it were a rule's output."""
        return self.cache.manifest("meta", self.key)

    @property
    def can_link(self) -> bool:
        """Whether the output is on the cache's file system."""
        folder = next(folder for folder in (self.output, *self.output.resolve().parents) if folder.exists())
        return folder.stat().st_dev == self.cache.root.stat().st_dev

    def manifest(self, stage: str) -> Path:
        """That of `partition`, `tokenizer` or `evaluate`: the stages with one job."""
        return self.cache.manifest(stage, self.settings[stage])

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """The keys of each source's `split` jobs."""
        return {
            source["name"]: source["splits"] for source in self.cache.settings(self.settings["partition"])["sources"]
        }

    @property
    def split_keys(self) -> list[str]:
        return list(dict.fromkeys(key for keys in self.splits.values() for key in keys))

    @property
    def baseline_keys(self) -> list[str]:
        evaluate = self.settings["evaluate"]
        return list(self.cache.settings(evaluate)["baselines"].values()) if evaluate else []

    @cached_property
    def export_keys(self) -> dict[str, str]:
        shared = {"output": self.config.output, "seed": self.config.seed, "meta": self.key}
        return {
            export.name: self.cache.freeze("export", export=export.model_dump(mode="json"), **shared)
            for export in self.config.export
        }

    @property
    def has_chunks(self) -> bool:
        """Whether `partition` and `tokenizer` have run. What follows is known only then."""
        return self.manifest("partition").exists() and self.manifest("tokenizer").exists()

    @cached_property
    def partition(self) -> dict[str, Any]:
        return read_json(self.manifest("partition"))

    @cached_property
    def chunks(self) -> list[dict[str, Any]]:
        return [chunk for source in self.partition["sources"].values() for chunk in source["chunks"]]

    @property
    def tokenizer(self) -> dict[str, Any]:
        return read_json(self.manifest("tokenizer"))  # not cached: `--forcerun tokenizer` changes it in mid-run

    @property
    def tokenizer_folder(self) -> Path:
        return self.cache.tokenizer(self.tokenizer["hash"])

    def tokenize_key(self) -> str:
        options = self.config.tokenizer.model_dump(include={"engine", "parse_special_tokens"})
        return self.cache.freeze("tokenize", tokenizer=self.tokenizer["hash"], **options)

    def mask_key(self) -> str:
        objective = self.config.objective
        return self.cache.freeze(
            "mask",
            tokenize=self.tokenize_key(),
            tokenizer=self.tokenizer["hash"],
            objective=objective.model_dump(mode="json", exclude=objective.unread_keys()),
            seed=self.config.seed,
        )

    def mask_manifests(self) -> list[Path]:
        """One for each chunk, in order. Equal chunks share theirs."""
        mask = self.mask_key()
        return [self.cache.mask_manifest(mask, chunk["name"], chunk["labels"]) for chunk in self.chunks]


def _plain_path(folder: Path) -> Path:
    """The folder, or a link to it: Snakemake reads braces as wildcards, and hands paths to a cluster's shell."""
    if re.fullmatch(r"[\w./][\w./-]*", str(folder)):
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    link = Path(".snakemake", f"cache-{name_of(str(folder.resolve()))}")
    link.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(folder.resolve())
    return link


def _freeze_partition(cache: Cache, config: Config) -> str:
    from shardsmith.split.tasks import plan_splits

    chunk_bytes = max(1, round(config.chunk_mb * 1e6))
    own_folders = [Path(config.output), Path(config.cache)]
    sources = []
    for source in config.sources:
        group_by = None if source.partition else config.partition.group_by
        splits = [cache.freeze("split", **task) for task in plan_splits(source, chunk_bytes, group_by, own_folders)]
        sources.append({"name": source.label, "partition": source.partition, "splits": splits})
    return cache.freeze(
        "partition",
        sources=sources,
        partition=config.partition.model_dump(),
        dedup=config.dedup,
        requested=config.requested_partitions,
    )


def _freeze_tokenizer(cache: Cache, config: Config, partition: str) -> str:
    if config.tokenizer.train is None:
        return _freeze_fetch(cache, config.tokenizer)
    weights = {source.label: source.weight for source in config.sources}
    train = config.tokenizer.train.model_dump(mode="json")
    return cache.freeze("tokenizer", train=train, partition=partition, weights=weights)


def _freeze_fetch(cache: Cache, tokenizer: Tokenizer) -> str:
    from shardsmith.tokenizer.origin import origin

    return cache.freeze("tokenizer", **origin(tokenizer))


def _freeze_evaluation(cache: Cache, config: Config, partition: str, tokenizer: str) -> str | None:
    if config.evaluation is None and config.tokenizer.train is None:
        return None
    evaluation = config.evaluation or Evaluation()
    return cache.freeze(
        "evaluate",
        evaluation=evaluation.model_dump(mode="json"),
        partition=partition,
        tokenizer=tokenizer,
        baselines={name: _freeze_fetch(cache, Tokenizer(name=name)) for name in evaluation.baselines},
    )
