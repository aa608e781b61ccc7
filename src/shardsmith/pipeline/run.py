"""One invocation of Snakemake: what happens before its first job and after its last."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from shardsmith.config.reading import read_config
from shardsmith.core.errors import ERROR_PREFIX, UserError
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.checks import check_before_jobs, check_tokenizer
from shardsmith.pipeline.repair import repair, repair_shards
from shardsmith.report.summary import summary
from shardsmith.store.cache import Cache
from shardsmith.store.files import read_json
from shardsmith.store.locks import lock
from shardsmith.store.meta import read_meta

# A cluster job parses the Snakefile again. It finds the build here, and so never reads a config that has since changed.
BUILD_VARIABLE = "SHARDSMITH_BUILD"
FOLDER_LOCK = Path(".snakemake/shardsmith.lock")


class Run:
    def __init__(self, files: Sequence[Path], overrides: Mapping[str, Any], is_main_process: bool) -> None:
        self._start_time = time.time()
        self._locks: list[BinaryIO] = []
        self._busy: UserError | None = None
        self._has_started = False
        if not is_main_process:
            self.build = Build(Cache(Path(os.environ[BUILD_VARIABLE]).parent), Path(os.environ[BUILD_VARIABLE]).name)
            return
        with stopping_on_user_error():
            config = read_config(files, overrides)
            self._lock(Cache(Path(config.cache)))
            self.build = Build.freeze(config)
            if not self._busy:
                repair(self.build)
            check_before_jobs(self.build, config)
        os.environ[BUILD_VARIABLE] = str(self.build.cache.root / self.build.key)

    def _lock(self, cache: Cache) -> None:
        # A dry run beside a real one is harmless, so a taken lock stops this run only in `start`.
        try:
            for path, place in ((FOLDER_LOCK, "this folder"), (cache.lock_file, f"the cache {cache.root}")):
                self._locks.append(lock(path, busy=f"another run is using {place}: wait for it to end, or stop it"))
        except UserError as busy:
            self._busy = busy

    def start(self) -> None:
        with stopping_on_user_error():
            if self._busy:
                raise self._busy
        self._has_started = True

    def check_tokenizer(self) -> None:
        with stopping_on_user_error():
            check_tokenizer(self.build)

    def mask_manifests(self) -> list[Path]:
        if self._has_started:  # the chunks were not known when the rest was repaired
            repair_shards(self.build)
        return self.build.mask_manifests()

    def summary(self) -> str:
        """What the run made: the data set, or the tokenizer if it stopped there."""
        build, parts = self.build, []
        if build.settings["evaluate"] and build.manifest("evaluate").exists():
            from shardsmith.report.comparison import comparison_table

            parts.append(comparison_table(read_json(build.manifest("evaluate"))["results"]))
        if build.receipt.exists():
            parts.append(summary(read_meta(build.output), build.output))
        elif build.manifest("tokenizer").exists():
            parts += build.tokenizer.get("training", {}).get("notes", [])
            parts.append(f"The tokenizer is in {build.tokenizer_folder}")
        return "\n" + "\n\n".join(parts) + "\n"

    def failures(self) -> str:
        """What this run's failed jobs said, once more: Snakemake's own report has scrolled it away."""
        logs = (log for log in self.build.cache.logs.rglob("*.log") if log.stat().st_mtime >= self._start_time)
        texts = (log.read_text(errors="replace") for log in logs)
        return "".join(sorted({"\n" + text[text.index(ERROR_PREFIX) :] for text in texts if ERROR_PREFIX in text})[:5])


@contextmanager
def stopping_on_user_error() -> Iterator[None]:
    """Snakemake prints a traceback for any exception in a Snakefile, so leave by SystemExit."""
    try:
        yield
    except (UserError, OSError) as error:
        print(f"\n{ERROR_PREFIX}{error}\n", file=sys.stderr)
        raise SystemExit(1) from None
