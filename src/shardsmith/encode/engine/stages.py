"""How the engine's parts fit together, and how one of them declines a tokenizer."""

from collections.abc import Callable, Sequence
from functools import partial

from shardsmith.core.ragged import Ragged

Encode = Callable[[Ragged], Ragged]  # a row of ids for each text
Rewrite = Callable[[Ragged], Ragged]  # a text for each text
Stage = Callable[[Encode, Ragged], Ragged]  # does its part, and leaves the rest to the function that it is given


class Unsupported(Exception):
    """The engine is not known to implement this pipeline, and it does not guess."""


def require(supported: object, otherwise: str) -> None:
    if not supported:
        raise Unsupported(f"it has {otherwise}")


def chain(stages: Sequence[Stage], last: Encode) -> Encode:
    return partial(stages[0], chain(stages[1:], last)) if stages else last


def rewriting(rewrite: Rewrite) -> Stage:
    return lambda then, texts: then(rewrite(texts))
