"""How the engine's parts fit together, and how one of them declines a tokenizer."""

from collections.abc import Callable, Sequence
from functools import partial

from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged

Encode = Callable[[Ragged], Ragged]  # a row of ids for each text
Rewrite = Callable[[Ragged], Ragged]  # a text for each text
Stage = Callable[[Encode, Ragged], Ragged]  # does its part, and leaves the rest to the function that it is given

LONGEST_WORD = 16_000_000  # bytes; the search for a word's pieces takes about 45 times its size in memory


class Unsupported(Exception):
    """The engine is not known to implement this pipeline, and it does not guess."""


def require(supported: object, otherwise: str) -> None:
    if not supported:
        raise Unsupported(f"it has {otherwise}")


def longest_word(words: Ragged) -> int:
    """Its length in bytes. One past the limit is refused."""
    longest = int(words.lengths.max(initial=0))
    if longest > LONGEST_WORD:
        start = words[int(words.lengths.argmax())][:40].tobytes().decode(errors="ignore")
        raise UserError(
            f"tokenizer: a document runs on for over {LONGEST_WORD / 1e6:g} MB with no place to split it, from "
            f"{start!r}. Remove it or break it up; `tokenizer.engine: tokenizers` takes it, given gigabytes of memory."
        )
    return longest


def chain(stages: Sequence[Stage], last: Encode) -> Encode:
    return partial(stages[0], chain(stages[1:], last)) if stages else last


def rewriting(rewrite: Rewrite) -> Stage:
    return lambda then, texts: then(rewrite(texts))
