"""The threads, memory and time that each job asks for, from measured needs and the size of its input."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import psutil

from shardsmith.encode.resources import memory_mb as tokenize_memory_mb
from shardsmith.pipeline.build import Build
from shardsmith.rows.resources import memory_mb as mask_memory_mb
from shardsmith.split.tasks import memory_mb as split_memory_mb

# In MB of text a minute: a tenth or less of what one core does, since a cluster's disks and cores are shared.
SLOWEST_RATES = {"split": 200, "partition": 20_000, "tokenize": 60, "mask": 300, "meta": 3000, "export": 300}
MEMORY_MB = {"tokenizer": 1200, "baseline": 1200, "evaluate": 1500, "meta": 800}
START_UP_MINUTES = 2
SUBMISSION_MB = 400  # a submission runs Snakemake twice around its jobs
MOST_SPLIT_THREADS = 8


@dataclass(frozen=True)
class Needs:
    memory_mb: float
    minutes: float
    threads: int = 1


@dataclass
class Sizing:
    build: Build
    cores: int
    on_cluster: bool

    def of(self, stage: str, key: str | None = None, chunk: str | None = None) -> Needs:
        needs = self._of_stage(stage, key, chunk)
        return replace(needs, memory_mb=needs.memory_mb + SUBMISSION_MB) if self.on_cluster else needs

    def _of_stage(self, stage: str, key: str | None, chunk: str | None) -> Needs:
        if chunk:
            return self._of_chunk(stage, self.build.cache.text(chunk).stat().st_size)
        if stage == "split":
            return self._of_split(str(key))
        if stage == "tokenizer" and (train := self.build.config.tokenizer.train):
            return Needs(train.memory_mb(self._text_bytes / 1e6), minutes=120, threads=self.cores)
        if stage == "partition":
            return Needs(self._partition_memory_mb(), _minutes(stage, self._text_bytes))
        if stage == "export":
            return Needs(self._export_memory_mb(str(key)), _minutes(stage, self._text_bytes))
        return Needs(MEMORY_MB[stage], _minutes(stage, self._text_bytes) if stage in SLOWEST_RATES else 20)

    def _of_split(self, key: str) -> Needs:
        task = self.build.cache.settings(key)
        threads = min(self._share_of_cores(task["bytes"]), MOST_SPLIT_THREADS)
        return Needs(split_memory_mb(task), _minutes("split", task["bytes"]), threads)

    def _of_chunk(self, stage: str, text_bytes: int) -> Needs:
        if stage == "mask":
            return Needs(mask_memory_mb(text_bytes), _minutes(stage, text_bytes))
        threads = max(1, self.cores // len(self.build.chunks))
        return Needs(tokenize_memory_mb(text_bytes), _minutes(stage, text_bytes), threads)

    def _partition_memory_mb(self) -> float:
        # The documents are not counted yet. Allow 6 bytes for each, and 100 bytes of text to a document.
        return 500 + self._text_bytes * 6 / 100 / 1e6

    def _export_memory_mb(self, key: str) -> float:
        """Most layouts stream. These three hold a whole file, or partition, as Python lists or int64."""
        export, length = self.build.cache.settings(key)["export"], self.build.config.objective.length
        tokens = self._text_bytes / 2
        if export["name"] == "torch":
            tokens = max(export["rows_per_file"], export["valid_rows_per_file"]) * length
        elif export["name"] == "joblib":
            tokens = min(tokens, export["tokens_per_file"])
        elif export["name"] != "pandas":
            tokens = 0
        return 800 + 20 * tokens / 1e6

    def _share_of_cores(self, text_bytes: int) -> int:
        cores = self.cores
        if not (self.on_cluster or self.build.config.tokenizer.train or self.build.manifest("tokenizer").exists()):
            cores -= 1  # the tokenizer is fetched meanwhile
        return max(1, round(cores * text_bytes / max(1, self._text_bytes)))

    @cached_property
    def _text_bytes(self) -> int:
        return sum(self.build.cache.settings(key)["bytes"] for key in self.build.split_keys)


def _minutes(stage: str, text_bytes: int) -> float:
    return START_UP_MINUTES + text_bytes / 1e6 / SLOWEST_RATES[stage]


def on_attempt(need: float, attempt: int) -> int:
    """Each retry asks for twice as much."""
    return math.ceil(need * 2 ** (attempt - 1))


def free_memory_mb() -> int:
    """What this machine, or the container or allocation around this process, can give to jobs."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition(":")[2].strip().lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit at this level
                limits.append(int((Path("/sys/fs/cgroup") / folder / "memory.max").read_text()))
    return int(0.9 * min(limits) / 2**20)
