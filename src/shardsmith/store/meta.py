"""An output folder's meta file: its layout, and the one reader of it. docs/output.md says what each key means."""

from pathlib import Path
from typing import Any, NotRequired, TypedDict

from shardsmith.core.counts import Counts
from shardsmith.core.errors import UserError
from shardsmith.core.labels import PARTITIONS
from shardsmith.store.files import read_json

META_FILE = "dataset_meta.json"
FORMAT_VERSION = 1

SavedConfig = dict[str, Any]  # a `Config` as JSON, perhaps that of an older release


class ShardFacts(TypedDict):
    partition: str
    source: str
    rows: int
    tokens: int
    bytes: int
    checksum: str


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
    max_length: NotRequired[int | None]  # the longest row that its model takes, if the tokenizer says
    training: NotRequired[TrainingFacts]


class TokenizerScores(TypedDict):
    overall: dict[str, float]
    sources: dict[str, dict[str, float]]


class Comparison(TypedDict):
    documents: int
    notes: list[str]
    tokenizers: dict[str, TokenizerScores]


class Meta(TypedDict):
    format_version: int
    train: list[str]
    train_size: int
    valid: list[str]
    valid_size: int
    test: NotRequired[list[str]]
    test_size: NotRequired[int]
    shards: dict[str, ShardFacts]
    sources: dict[str, Counts]
    total: Counts
    notes: list[str]
    tokenizer: TokenizerFacts
    evaluation: NotRequired[Comparison]
    config: SavedConfig
    versions: dict[str, str]
    content: str
    build: str
    files: list[str]


def shards_of(meta: Meta, partition: str) -> list[str]:
    """The partition's shards in order, relative to the meta file."""
    return {"train": meta["train"], "valid": meta["valid"], "test": meta.get("test", [])}[partition]


def size_of(meta: Meta, partition: str) -> int:
    return {"train": meta["train_size"], "valid": meta["valid_size"], "test": meta.get("test_size", 0)}[partition]


def partitions_of(meta: Meta) -> list[str]:
    """Those that have rows."""
    return [name for name in PARTITIONS if shards_of(meta, name)]


def read_meta(output: Path) -> Meta:
    path = output / META_FILE
    try:
        meta = read_json(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{output} holds no {META_FILE}: name the folder that `output` names, after a run") from None
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}): remove {output} and run the workflow again") from None
    if not isinstance(meta, dict) or not {"format_version", "build", "files"} <= meta.keys():
        raise UserError(f"{path} was not written by shardsmith: name another folder")
    if meta["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path} has format version {meta['format_version']}, which needs a newer shardsmith")
    return meta  # type: ignore[return-value]


def is_published(output: Path, build: str) -> bool:
    """Whether the folder holds the whole of what that build published."""
    try:
        meta = read_meta(output)
        sizes_match = all((output / path).stat().st_size == shard["bytes"] for path, shard in meta["shards"].items())
    except (UserError, FileNotFoundError, KeyError):
        return False
    return meta["build"] == build and sizes_match and all((output / path).exists() for path in meta["files"])
