"""Show how far each stage has come: as bars on a terminal, and elsewhere as a few plain lines."""

import sys
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from shardsmith.core.wording import counted, file_size
from shardsmith.pipeline.build import Build
from shardsmith.store.runs import RunFolder, Schedule

LOOK_SECONDS = 0.25
QUIET_SECONDS = 30  # with no terminal, a shorter stage gets only the line that ends it
LINES_IN_A_STAGE = 4
BAR = "{desc:<10}{percentage:3.0f}%|{bar}| {n_fmt}B of {total_fmt}B, {rate_fmt}, {remaining} left"


@dataclass
class StageProgress:
    start: float = field(default_factory=time.monotonic)
    stale: dict[str, int] = field(default_factory=dict)  # the bytes of each task, by its place
    done: dict[str, int] = field(default_factory=dict)
    has_ended: bool = False
    lines: int = 0
    bar: Any = None


class Watcher:
    """Follows the jobs' progress files from a thread of its own."""

    def __init__(self, build: Build, run: RunFolder, schedule: Schedule, is_quiet: bool) -> None:
        self._build, self._run, self._schedule, self._is_quiet = build, run, schedule, is_quiet
        self.stages: dict[str, StageProgress] = {}
        self._positions: dict[str, int] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()
        self._look()
        for stage in self.stages.values():
            if stage.bar is not None:
                stage.bar.close()

    def _follow(self) -> None:
        while not self._stopped.wait(LOOK_SECONDS):
            self._look()

    def _look(self) -> None:
        # Before reading, or a job could commit its last task and end in between.
        shown = {name for name, stage in self.stages.items() if stage.has_ended}
        ended = {name for name in self._build.stages.keys() - shown if self._has_ended(name)}
        for news in self._run.read_progress(self._positions):
            stage = self.stages.setdefault(news.stage, StageProgress())
            stage.stale[news.place] = news.bytes
            if news.is_done:
                stage.done[news.place] = news.bytes
        for name in self._build.stages:
            if name in self.stages and not (self.stages[name].has_ended or self._is_quiet):
                self.stages[name].has_ended = name in ended
                self._show(name, self.stages[name])

    def _has_ended(self, name: str) -> bool:
        jobs = range(self._schedule.stages[name].count)
        return all(self._run.receipt(name, job).exists() for job in jobs)

    def _show(self, name: str, stage: StageProgress) -> None:
        done, total = sum(stage.done.values()), sum(stage.stale.values())
        seconds, unit = time.monotonic() - stage.start, self._build.stages[name].unit
        if unit and sys.stderr.isatty():
            self._move_bar(name, stage, done, total)
        elif stage.has_ended:
            work = f"{counted(len(stage.done), unit)}, {file_size(done)}" if unit else "done"
            self._print(f"{name:<10}{work}" + (f" in {_duration(seconds)}" if seconds >= 1 else ""))
        elif unit and seconds > QUIET_SECONDS and total > done > total * (stage.lines + 1) / LINES_IN_A_STAGE:
            stage.lines = done * LINES_IN_A_STAGE // total
            left = _duration(seconds * (total - done) / done)
            self._print(
                f"{name:<10}{done / total:.0%} of {file_size(total)}, {file_size(done / seconds)}/s, {left} left"
            )

    def _move_bar(self, name: str, stage: StageProgress, done: int, total: int) -> None:
        from tqdm import tqdm

        if stage.bar is None:
            stage.bar = tqdm(desc=name, total=total, unit="B", unit_scale=True, smoothing=0, bar_format=BAR)
        stage.bar.total, stage.bar.n = total, done
        stage.bar.refresh()
        if stage.has_ended:
            stage.bar.close()

    def _print(self, line: str) -> None:
        if sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.write(line, file=sys.stderr)  # above the bars
        else:
            print(line, file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
