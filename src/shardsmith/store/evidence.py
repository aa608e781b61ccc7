"""What lets a user check curation by eye: examples for the report, and the list of all matches."""

from typing import TypedDict

import msgspec

MATCHES_FILE = "matches.jsonl"


class Passage(msgspec.Struct, frozen=True, array_like=True):
    text: str
    is_shared: bool


class Excerpt(msgspec.Struct, frozen=True):
    passages: list[Passage]
    starts_late: bool
    ends_early: bool


class Example(msgspec.Struct, frozen=True):
    file: str
    line: int
    excerpt: Excerpt


class Pair(msgspec.Struct, frozen=True):
    reason: str
    dropped: Example
    matched: Example
    percent: int | None  # how alike they are, for a duplicate


class BenchmarkFacts(TypedDict):
    items: int
    too_short: int  # items with too few words to check
    hits: int  # training documents that were dropped for it


class Evidence(msgspec.Struct, frozen=True):
    examples: dict[str, list[Example]]  # by drop reason
    pairs: list[Pair]
    benchmarks: dict[str, BenchmarkFacts]  # by file
    listing: str  # the path, in the cache's store, of what is published as MATCHES_FILE
    listing_checksum: str
