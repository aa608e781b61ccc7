"""What a run says of its work: before it, in a dry run, and after it."""

import json
from collections.abc import Mapping
from contextlib import suppress

from shardsmith.core.errors import UserError
from shardsmith.core.wording import counted
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.scheduling import Staleness
from shardsmith.pipeline.stages.evaluate import Evaluate
from shardsmith.pipeline.stages.meta import Publish
from shardsmith.pipeline.stages.tokenizer import PrepareTokenizer
from shardsmith.pipeline.stages.upload import Upload
from shardsmith.store.damage import Damaged
from shardsmith.store.files import write_json
from shardsmith.store.meta import read_meta

Tally = dict[str, int]  # tasks, by stage


def stale_lines(build: Build, staleness: Mapping[str, Staleness]) -> str:
    lines = []
    for name, found in staleness.items():
        stage = build.stages[name]
        if found.total is None:
            waits_for = [need for need in stage.needs() if need in staleness and staleness[need].stale.tasks]
            guess = f"; about {counted(found.stale.tasks, stage.unit)} to look at" if stage.unit else ""
            lines.append(f"{name:<10}known after {' and '.join(waits_for)}{guess}")
        elif stage.unit:
            lines.append(f"{name:<10}{found.stale.tasks:,} of {counted(found.total, stage.unit)} stale")
        else:
            lines.append(f"{name:<10}{'stale' if found.stale.tasks else 'current'}")
    return "\n".join(lines)


def count_work(build: Build, before: Mapping[str, Staleness], done: Mapping[str, int]) -> tuple[Tally, Tally]:
    """The parts and chunks that were rebuilt, and those that were reused. A stage that was not reached reused none."""
    rebuilt: Tally = {}
    reused: Tally = {}
    for name, stage in build.stages.items():
        if stage.unit:
            folder, own = stage.folder_name(), done.get(name, 0)
            rebuilt[folder] = rebuilt.get(folder, 0) + own
            reused.setdefault(folder, 0)
            if not before[name].stale.tasks:
                reused[folder] += max(0, (before[name].total or 0) - own)
                continue
            with suppress(Damaged, UserError):
                reused[folder] += max(0, sum(map(stage.is_done, stage.tasks())) - own)
    return rebuilt, reused


def refuse_foreign_record(build: Build) -> None:
    """Another program's last_run.json would be whole, where ours is known by its key or else is damaged."""
    with suppress(OSError, ValueError):
        record = json.loads(build.cache.last_run.read_bytes())
        if not (isinstance(record, dict) and record.keys() & {"rebuilt", "reused"}):
            raise UserError(
                f"{build.cache.last_run} is in the way, and shardsmith did not write it: move it, or change `cache`"
            )


def record_work(build: Build, rebuilt: Tally, reused: Tally) -> None:
    write_json(build.cache.last_run, {"rebuilt": rebuilt, "reused": reused})


def closing_lines(build: Build, rebuilt: Tally, reused: Tally) -> str:
    """What the run made: the data set, or the tokenizer if it stopped there."""
    from shardsmith.report.comparison import comparison_table
    from shardsmith.report.summary import summary

    parts = []
    with suppress(Damaged):  # the run was told to stop before this
        if Evaluate in build:
            parts.append(comparison_table(build[Evaluate].manifest.comparison))
    work = {
        title: ", ".join(
            f"{name} {counted(count, str(build.stages[name].unit))}" for name, count in tally.items() if count
        )
        for title, tally in (("rebuilt", rebuilt), ("reused", reused))
    }
    if _is_published(build):
        place = build[Upload].settings.url if Upload in build and build[Upload].has_run() else build.output
        parts.append(
            summary(read_meta(build.output), place, {title: text or "nothing" for title, text in work.items()})
        )
    else:
        parts.append("As asked, this run stopped before it published a data set.")
        with suppress(Damaged):
            tokenizer = build[PrepareTokenizer]
            parts += tokenizer.manifest.training["notes"] if tokenizer.manifest.training else []
            parts.append(f"The tokenizer is in {tokenizer.folder}")
    return "\n" + "\n\n".join(parts) + "\n"


def _is_published(build: Build) -> bool:
    try:
        return read_meta(build.output)["build"] == build[Publish].key
    except (Damaged, UserError):
        return False
