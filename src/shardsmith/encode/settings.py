"""What shapes a source's ids beside the tokenizer. Planning uses these at every start, so nothing heavy is imported."""

from datetime import date

import msgspec

from shardsmith.core.conversations import Loss


class Chatting(msgspec.Struct, frozen=True):
    loss: Loss
    today: date
    template: str | None = None  # the user's Jinja source, in place of the tokenizer's


class Infilling(msgspec.Struct, frozen=True):
    rate: float
    spm: float
    tokens: tuple[str, ...]  # none if they are to be found by their spellings
    seed: int
    room: int = 0  # the most ids of a document that fit in a row; it is known once the tokenizer is


class Encoding(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one source's documents become ids."""

    parse_special_tokens: bool
    chat: Chatting | None = None
    fim: Infilling | None = None
