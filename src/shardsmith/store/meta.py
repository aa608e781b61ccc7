"""An output folder's meta file: its layout, and the one reader of it. docs/output.md says what each key means."""

from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import msgspec

from shardsmith.core.counts import Accounts
from shardsmith.core.errors import UserError
from shardsmith.core.labels import PARTITIONS
from shardsmith.store.evidence import BenchmarkFacts
from shardsmith.store.files import read_json

META_FILE = "dataset_meta.json"
FORMAT_VERSION = 2
MOST_FILES_IN_A_FOLDER = 10_000  # the Hub's limit
MIX_TOLERANCE = 0.01  # by how much of itself a mixture's budget or share may be missed

SavedConfig = dict[str, Any]  # a `Config` as JSON, perhaps that of an older release


class ShardFacts(TypedDict):
    partition: str
    source: str
    rows: int
    tokens: int
    bytes: int
    checksum: str


class InputFacts(TypedDict):
    bytes: int
    checksum: str | None  # None in a trial, which reads no file to its end


class SampledSource(TypedDict):
    share_asked: float
    share_achieved: float
    repeats: float
    documents: int
    bytes: int


class TrainingFacts(TypedDict):
    preset: str
    vocab_size: int
    documents: int
    bytes: int
    sources: dict[str, SampledSource]
    notes: list[str]


class TokenizerFacts(TypedDict):
    hash: str
    name: str | None
    commit: str | None
    engine: str
    path: str
    vocab_size: int
    special_ids: dict[str, int | None]
    revision: NotRequired[str]  # the branch, tag or commit that the user asked for, if any
    engine_withdrawn: NotRequired[bool]  # a fast engine failed an audit, and so made none of these ids
    max_length: NotRequired[int | None]  # the longest row that its model takes, if the tokenizer says
    training: NotRequired[TrainingFacts]


class TokenizerScores(TypedDict):
    overall: dict[str, float]
    sources: dict[str, dict[str, float]]


class Comparison(TypedDict):
    documents: int
    notes: list[str]
    tokenizers: dict[str, TokenizerScores]


class MixedSourceFacts(TypedDict):
    share_asked: float
    share_achieved: float
    repeats: float
    available: int
    tokens: int


class MixFacts(TypedDict):
    budget: int
    tokens: int
    sources: dict[str, MixedSourceFacts]


class Meta(TypedDict):
    format_version: int
    train: list[str]
    train_size: int
    valid: list[str]
    valid_size: int
    test: NotRequired[list[str]]
    test_size: NotRequired[int]
    shards: dict[str, ShardFacts]
    sources: dict[str, Accounts]
    total: Accounts
    notes: list[str]
    tokenizer: TokenizerFacts
    evaluation: NotRequired[Comparison]
    limit: NotRequired[int]  # it is a trial, on that many records of each source
    benchmarks: NotRequired[dict[str, BenchmarkFacts]]
    mix: NotRequired[MixFacts]
    config: SavedConfig
    inputs: NotRequired[dict[str, InputFacts]]  # by path; not in format 1
    provenance: NotRequired[str]  # the path of its index; not in format 1
    versions: dict[str, str]
    content: str
    build: str
    files: list[str]
    checksums: NotRequired[dict[str, str]]  # of the files that are neither shards nor this one; not in format 1


class _ConfigInUse(TypedDict):
    """What the readers of a folder take for granted in its config."""

    sources: list[dict[str, Any]]
    tokenizer: dict[str, Any]
    objective: dict[str, Any]
    seed: int


class NewerFormat(UserError):
    """The folder is sound, but this release must neither read it nor replace it."""


def shards_of(meta: Meta, partition: str) -> list[str]:
    """The partition's shards in order, relative to the meta file."""
    return {"train": meta["train"], "valid": meta["valid"], "test": meta.get("test", [])}[partition]


def size_of(meta: Meta, partition: str) -> int:
    return {"train": meta["train_size"], "valid": meta["valid_size"], "test": meta.get("test_size", 0)}[partition]


def partitions_of(meta: Meta) -> list[str]:
    """Those that have rows."""
    return [name for name in PARTITIONS if shards_of(meta, name)]


def read_meta(output: Path) -> Meta:
    """A file of an older format is given as the current format would put it."""
    path = output / META_FILE
    cure = "copy it again, or run the workflow again to rewrite it"
    try:
        meta = read_json(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{output} holds no {META_FILE}: name the folder that `output` names, after a run") from None
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}): {cure}") from None
    if not isinstance(meta, dict) or not {"format_version", "build", "files"} <= meta.keys():
        raise UserError(f"{path} was not written by shardsmith: name another folder")
    if isinstance(meta["format_version"], int) and meta["format_version"] > FORMAT_VERSION:
        raise NewerFormat(f"{path} has format version {meta['format_version']}, which needs a newer shardsmith")
    try:
        msgspec.convert(meta, Meta)
        msgspec.convert(meta["config"], _ConfigInUse)
    except msgspec.ValidationError as error:
        raise UserError(f"{path} is damaged ({error}): {cure}") from None
    if meta["format_version"] == 1:
        _upgrade_format_1(meta)
    return cast(Meta, meta)


def _upgrade_format_1(meta: Any) -> None:
    """In format 1, `causal` rows started with BOS unless the config said otherwise."""
    objective = meta["config"]["objective"]
    if objective["name"] == "causal" and objective["add_bos"] is None:
        objective["add_bos"] = meta["tokenizer"]["special_ids"]["bos"] is not None
