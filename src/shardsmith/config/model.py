"""The whole config, and the rules that span its sections."""

from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from shardsmith.config.curation import Filter, NearDedup
from shardsmith.config.decontamination import Decontamination
from shardsmith.config.export import Export
from shardsmith.config.mix import Mix
from shardsmith.config.objective import Objective
from shardsmith.config.partition import Partition
from shardsmith.config.section import Section
from shardsmith.config.source import Source
from shardsmith.config.tokenizer import Tokenizer
from shardsmith.config.training import Evaluation
from shardsmith.core.labels import PARTITIONS
from shardsmith.core.urls import WEB, WRITABLE, is_url, name_of_query, public_name, scheme_of


class Config(Section):
    sources: list[Source] = Field(min_length=1)
    """Where the text is."""
    tokenizer: Tokenizer
    """A Hub name or a local path, or a section."""
    objective: Objective
    """How documents become rows."""
    partition: Partition = Field(default_factory=Partition)
    """How documents are held out."""
    filters: list[Filter] = Field(default_factory=list)
    """Quality filters, in order, for the sources that set none. See [curation.md](curation.md#filters)."""
    dedup: bool | NearDedup = False
    """Keep one copy of each text, across all sources. `true` compares whole texts; `near` finds close copies too."""
    decontaminate: Decontamination | None = None
    """Drop training documents that overlap benchmarks. A path, or a list like `sources`, is short for `against`."""
    mix: Mix | Literal[False] | None = None
    """Store `train` in the shares of `weight`. `true` takes the most that fits, a number is short for `tokens`, and
    `false` stores every document once. See [mixing.md](mixing.md)."""
    limit: int | None = Field(None, ge=1)
    """Make a trial run on this many records from the start of each source."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of shuffling and masks. Changing it moves no document."""
    chunk_mb: float = Field(64, gt=0, le=1024)
    """The mean size of a chunk's text. A chunk is the unit of work and of rerunning."""
    output: str = Field("results", min_length=1)
    """The folder that receives the data set, or an `s3://`, `gs://` or `hf://` [URL](buckets.md)."""
    cache: str = Field(".shardsmith", min_length=1)
    """The folder for intermediate files and logs. On the file system of `output`, shards are stored only once."""
    export: list[Export] = Field(default_factory=list)
    """Layouts to write for other trainers, under `export/` in the output."""
    evaluation: Evaluation | None = None
    """Compare tokenizers on the corpus. A trained tokenizer is always evaluated."""

    @field_validator("sources", "filters", "export", mode="before")
    @classmethod
    def _one_entry_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value

    @field_validator("dedup", mode="before")
    @classmethod
    def _kind_of_dedup(cls, value: Any) -> Any:
        if value == "near" or isinstance(value, dict):
            return NearDedup.model_validate({} if value == "near" else value)
        if isinstance(value, str) and value.lower() not in ("true", "false", "yes", "no", "on", "off"):
            raise ValueError(f"should be true, false, near or a section such as {{threshold: 0.8}}, not {value!r}")
        return value

    @field_validator("mix", mode="before")
    @classmethod
    def _kind_of_mix(cls, value: Any) -> Any:
        if value is None or isinstance(value, Mix):
            return value
        if (spelling := str(value).lower()) in ("true", "yes", "on", "false", "no", "off"):
            return Mix() if spelling in ("true", "yes", "on") else False
        return Mix.model_validate(value if isinstance(value, dict) else {"tokens": value})

    @model_validator(mode="after")
    def _resolve_shares(self) -> Self:
        assigned = {source.partition for source in self.sources}
        if "valid" not in self.partition.model_fields_set and ("valid" in assigned or None not in assigned):
            self.partition.valid = 0
        held_out = sum(size for size in (self.partition.valid, self.partition.test) if size < 1)
        if held_out >= 1:
            raise ValueError("partition.valid and partition.test leave nothing to train on: lower them")
        for name in ("valid", "test"):
            if getattr(self.partition, name) and not assigned & {name, None}:
                raise ValueError(
                    f"partition.{name} asks for documents, but every source is assigned whole to another partition: "
                    "set it to 0, or take `partition` off a source"
                )
        return self

    @model_validator(mode="after")
    def _name_sources(self) -> Self:
        given = Counter(source.name for source in self.sources if source.name)
        if repeated := [name for name, times in given.items() if times > 1]:
            raise ValueError(f"two sources are named {repeated[0]!r}: give each its own `name`")
        labels = Counter(source.label for source in self.sources)
        for number, source in enumerate(self.sources, 1):
            unique = source.name or labels[source.label] == 1
            source.name = source.label if unique else f"{source.label} ({number})"
        return self

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        trained = self.trained_sources
        unweighted = [source.label for source in trained if source.weight is None]
        if 0 < len(unweighted) < len(trained):
            raise ValueError(
                f"some sources have a `weight`, but {unweighted} have none: give one to every source that is "
                "trained on (0 leaves it out), or to none"
            )
        if trained and all(source.weight == 0 for source in trained):
            raise ValueError("every source that is trained on has `weight: 0`: raise one")
        return self

    @model_validator(mode="after")
    def _check_exports(self) -> Self:
        if len({export.name for export in self.export}) < len(self.export):
            raise ValueError("`export` names a layout twice: keep one")
        for export in self.export:
            export.check(self.objective)
        return self

    @model_validator(mode="after")
    def _check_mix(self) -> Self:
        trained = self.trained_sources
        if self.mix and not trained:
            raise ValueError("`mix` shapes `train`, but every source is assigned to another partition: remove `mix`")
        # A `per_source` export hands the weights to its trainer. Any other would silently ignore them.
        unmixed = [export.name for export in self.export if not export.per_source]
        if self.mix is None and unmixed and len(trained) > 1 and trained[0].weight is not None:
            raise ValueError(
                f"the sources have weights, which the `{unmixed[0]}` export would ignore: set `mix: true` to store "
                "them in those shares, or `mix: false` to keep everything as it is"
            )
        if self.mix and self.exports_stream and "add_eos" not in self.objective.model_fields_set:
            # A stream ends each document with EOS, and one budget must hold for it and for the shards.
            self.objective = self.objective.model_copy(update={"add_eos": True})
        return self

    @model_validator(mode="after")
    def _check_chat_and_fim(self) -> Self:
        for source in self.sources:
            if (source.chat or source.fim) and not self.objective.settings.takes_labels:
                raise ValueError(
                    f"source {source.label} has `{'chat' if source.chat else 'fim'}`, which the "
                    f"`{self.objective.name}` objective cannot hold: set objective.name to causal or tokens"
                )
            if source.chat and any(entry.c4 for entry in self.filters_of(source)):
                raise ValueError(
                    f"the `c4` filter rewrites text, which it cannot do to the conversations of {source.label}: give "
                    "that source `filters` of its own"
                )
        unable = [export.name for export in self.export if not export.layout.holds_labels]
        if unable and any(source.chat for source in self.sources):
            raise ValueError(
                f"the `{unable[0]}` export cannot hold the labels of a `chat` source, so prompts would be trained on: "
                "export to parquet, or read the shards with `shardsmith.load`"
            )
        return self

    @model_validator(mode="after")
    def _check_training(self) -> Self:
        """Found only by the jobs, these would cost a whole training."""
        if not (train := self.tokenizer.train):
            return self
        self.objective.settings.check_training(train.preset, train.sentinels)
        if train.alpha is not None and any(source.weight is not None for source in self.sources):
            raise ValueError("tokenizer.train.alpha and a source's `weight` both set the sources' shares: keep one")
        return self

    @model_validator(mode="after")
    def _tell_urls_apart(self) -> Self:
        queries: dict[str, str] = {}
        for source in (source for source in (*self.sources, *self.benchmarks) if scheme_of(source.path) in WEB):
            if queries.setdefault(source.path, query := name_of_query(source.whole_url)) != query:
                raise ValueError(
                    f"two sources are {source.path} with different queries. A query may be a secret, so it is never "
                    "stored, and the two could not be told apart: download one of them"
                )
        return self

    @model_validator(mode="after")
    def _separate_folders(self) -> Self:
        if is_url(self.cache):
            raise ValueError("`cache` cannot be a URL: give a local folder")
        if is_url(self.output):
            self.output, self.cache = public_name(self.output), str(Path(self.cache).expanduser())
            if scheme_of(self.output) not in WRITABLE:
                raise ValueError("a web server can only be read: set `output` to a folder, or to s3://, gs:// or hf://")
            return self
        self.output, self.cache = (str(Path(folder).expanduser()) for folder in (self.output, self.cache))
        output, cache = Path(self.output).resolve(), Path(self.cache).resolve()
        if output.is_relative_to(cache) or cache.is_relative_to(output):
            raise ValueError(
                f"`output` ({self.output}) and `cache` ({self.cache}) must be separate folders, neither inside the "
                "other: give each a folder of its own"
            )
        return self

    def parses_special_tokens(self, source: Source) -> bool:
        own = source.parse_special_tokens
        return self.tokenizer.parse_special_tokens if own is None else own

    def filters_of(self, source: Source) -> list[Filter]:
        return self.filters if source.filters is None else source.filters

    def curated_columns(self, source: Source) -> list[str]:
        """Those that the source's `where` and Python filters read."""
        return list(
            dict.fromkeys([*source.where, *(name for entry in self.filters_of(source) for name in entry.columns)])
        )

    @property
    def near_dedup(self) -> NearDedup | None:
        return self.dedup if isinstance(self.dedup, NearDedup) else None

    @property
    def benchmarks(self) -> list[Source]:
        return self.decontaminate.against if self.decontaminate else []

    def group_column(self, source: Source) -> int | str | None:
        """An assigned source has one only if it names it itself."""
        if source.group_by is None:
            return None if source.partition else self.partition.group_by
        return None if source.group_by == "none" else source.group_by

    @property
    def trained_sources(self) -> list[Source]:
        return [source for source in self.sources if source.partition in (None, "train")]

    @property
    def exports_stream(self) -> bool:
        return any(export.layout.needs_eos for export in self.export)

    @property
    def requested_partitions(self) -> list[str]:
        """The partitions that must end up with rows."""
        requested = {source.partition or "train" for source in self.sources}
        shares = self.partition.model_dump()
        return [name for name in PARTITIONS if name in requested or shares.get(name)]
