"""A build: the stages of one plan, which find each other's results through it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import msgspec

from shardsmith.core.errors import UserError
from shardsmith.core.urls import is_url
from shardsmith.pipeline.stage import Stage
from shardsmith.store.cache import Cache
from shardsmith.store.damage import Damaged
from shardsmith.store.plans import FrozenStage, Plan

if TYPE_CHECKING:
    from shardsmith.config.model import Config

SomeStage = TypeVar("SomeStage", bound=Stage)


class Build:
    def __init__(self, plan: Plan) -> None:
        from shardsmith.pipeline.stages import STAGES

        self.plan = plan
        self.cache, self.output = Cache(Path(plan.cache)), Path(plan.output)
        self.stages = {name: STAGES[name](self) for name in plan.stages}

    @classmethod
    def freeze(cls, config: Config) -> Build:
        """This lists the input files, and writes nothing in the project."""
        from shardsmith.pipeline.stages import STAGES

        if any(source.is_on_hub for source in (*config.sources, *config.benchmarks)):
            config = _at_hub_commits(config)
        stages = {
            name: FrozenStage(msgspec.Raw(msgspec.json.encode(settings)), versions_of(stage.libraries_for(config)))
            for name, stage in STAGES.items()
            if (settings := stage.freeze(config)) is not None
        }
        saved = msgspec.Raw(config.model_dump_json().encode())
        output = str(Cache(Path(config.cache)).mirror_of(config.output)) if is_url(config.output) else config.output
        return cls(Plan(saved, config.cache, output, stages))

    def forcing(self, stages: Collection[str]) -> Build:
        """The same build, in which these stages run even if they are done."""
        forced = [name for name in self.stages if name in stages]
        return self if forced == self.plan.forced else Build(msgspec.structs.replace(self.plan, forced=forced))

    def __contains__(self, kind: type[Stage]) -> bool:
        return kind.name in self.stages

    def __getitem__(self, kind: type[SomeStage]) -> SomeStage:
        return cast(SomeStage, self.stages[kind.name])

    @cached_property
    def config(self) -> Config:
        """Importing and checking it takes a tenth of a second, so short jobs keep to their stage's settings."""
        from shardsmith.config.model import Config

        return Config.model_validate(msgspec.json.decode(self.plan.config))

    @cached_property
    def text_bytes(self) -> int:
        """About how much text the sources hold."""
        from shardsmith.pipeline.stages.split import Split

        return sum(stored.stream.bytes for stored in self[Split].streams)

    def files(self) -> Iterator[Path]:
        """All in the cache's store that lets a rerun of this build do nothing, and an edit of it do the least."""
        for stage in self.stages.values():
            with suppress(Damaged):  # its tasks follow from a manifest that is gone
                yield from stage.files()

    def require_planned_versions(self, stage: str) -> None:
        """The keys, and the meta file, name the versions that the planner saw."""
        planned = self.plan.stages[stage].versions
        for library, found in versions_of(planned).items():
            if found != planned[library]:
                raise UserError(
                    f"this job has {library} {found}, but the run was planned with {planned[library]}: run again, "
                    "with one environment for Snakemake and its jobs"
                )


def versions_of(libraries: Collection[str]) -> dict[str, str]:
    return {library: _version_of(library) for library in libraries}


def _version_of(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:  # an extra, for which the stage's own check has the better message
        return "none"


def _at_hub_commits(config: Config) -> Config:
    from shardsmith.split.remote_listing import pinned

    config = config.model_copy(deep=True)
    for sources in (config.sources, config.benchmarks):
        sources[:] = [pinned(source) if source.is_on_hub else source for source in sources]
    return config
