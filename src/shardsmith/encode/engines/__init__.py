"""Fast engines. A new one is a module with a `load` function, and a line in `MODULES`."""

from importlib import import_module
from typing import Protocol

from shardsmith.core.ragged import Ragged
from shardsmith.encode.pipeline import Pipeline, Step
from shardsmith.encode.reference import Reference

MODULES = {"BPE": "bpe", "WordPiece": "wordpiece", "Unigram": "unigram"}


class Engine(Protocol):
    name: str
    added_tokens: list[Step]  # those that it matches itself; a text that may hold another goes to the reference
    doubtful_ids: list[int]  # a text that yields one of these goes to the reference

    def encode(self, texts: Ragged) -> Ragged: ...


class Unsupported(Exception):
    """The engine is not known to implement this pipeline. Left to itself it would guess, so it is not asked."""


def load_engine(pipeline: Pipeline, reference: Reference) -> Engine:
    kind = pipeline.model["type"]
    require(kind in MODULES, f"a {kind} model")
    return import_module(f"{__name__}.{MODULES[kind]}").load(pipeline, reference)


def require(supported: object, otherwise: str) -> None:
    if not supported:
        raise Unsupported(f"it has {otherwise}")
