"""`tokenize`: turn each chunk's text into bare ids."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from shardsmith.pipeline.stage import Resources, Stage, Task, Workload, minutes
from shardsmith.pipeline.stages.curate import Curate, curated_chunks
from shardsmith.pipeline.stages.split import SPLITS, Split
from shardsmith.pipeline.stages.tokenizer import PrepareTokenizer
from shardsmith.store.cache import key_of
from shardsmith.store.chunks import Chunk
from shardsmith.store.damage import Outdated
from shardsmith.store.files import write_text

if TYPE_CHECKING:
    from shardsmith.config.model import Config
    from shardsmith.encode.encoder import Encoder


class Encoding(msgspec.Struct, frozen=True):
    """How one source's text becomes ids."""

    parse_special_tokens: bool


class TokenizeSettings(msgspec.Struct, frozen=True):
    engine: str
    sources: dict[str, Encoding]


@dataclass(frozen=True)
class ChunkToEncode(Task):
    chunk: Chunk
    encoding: Encoding

    @property
    def table(self) -> str:
        return f"{self.place}.table"


class Tokenize(Stage[TokenizeSettings, ChunkToEncode]):
    name, version, unit = "tokenize", 1, "chunk"
    libraries = ("tokenizers",)
    settings_type = TokenizeSettings

    @classmethod
    def freeze(cls, config: Config) -> TokenizeSettings:
        sources = {source.label: Encoding(config.parses_special_tokens(source)) for source in config.sources}
        return TokenizeSettings(config.tokenizer.engine, sources)

    def needs(self) -> Sequence[str]:
        return *SPLITS, Curate.name, PrepareTokenizer.name

    @cached_property
    def folder(self) -> str:
        return f"tokenize/{key_of(self.code, self.build[PrepareTokenizer].manifest.hash)}"

    @property
    def withdrawal(self) -> Path:
        """This file exists once a fast engine has failed an audit with this tokenizer."""
        return self.cache.path(f"{self.folder}/withdrawn")

    @cached_property
    def engine(self) -> str:
        """It is part of every key, so that a withdrawal makes stale all the ids that the fast engine gave."""
        return "tokenizers" if self.withdrawal.exists() else self.settings.engine

    def task_for(self, source: str, chunk: Chunk) -> ChunkToEncode:
        encoding = self.settings.sources[source]
        return ChunkToEncode(f"{self.folder}/{key_of(self.engine, encoding, chunk.name)}", chunk.bytes, chunk, encoding)

    def tasks(self) -> list[ChunkToEncode]:
        """Equal chunks share theirs."""
        tasks = (self.task_for(source, chunk) for source, chunk, _ in curated_chunks(self.build))
        return list({task.place: task for task in tasks}.values())

    def is_done(self, task: ChunkToEncode) -> bool:
        return self.cache.path(task.table).exists()

    def run(self, task: ChunkToEncode, threads: int) -> None:
        from shardsmith.store.ids import IdFacts, write_ids
        from shardsmith.store.segments import read_texts

        if self.engine == "auto" and self.withdrawal.exists():
            raise Outdated
        parses = task.encoding.parse_special_tokens
        encoder, texts = self._encoder(parses, threads), read_texts(self.cache, task.chunk)
        before = Counter(encoder.documents)
        ids = encoder.encode(texts)
        if encoder.audit_failed:
            write_text(self.withdrawal, "")
            raise Outdated
        facts = IdFacts(dict(encoder.documents - before), 0 if parses else encoder.spelling_special(texts))
        write_ids(self.cache.path(task.table), ids, facts)

    @cached_property
    def _encoders(self) -> dict[bool, Encoder]:
        return {}

    def _encoder(self, parse_special_tokens: bool, threads: int) -> Encoder:
        """One for the whole job, so that its cache of words stays warm."""
        from shardsmith.encode.encoder import Encoder

        if parse_special_tokens not in self._encoders:
            encoder = Encoder(self.build[PrepareTokenizer].folder, self.engine, parse_special_tokens, threads)
            # So what encodes a chunk does not depend on which job takes it, or on what that job did before.
            encoder.expect(sum(chunk.bytes for _, chunk in self.build[Split].chunks()))
            if encoder.refusal:
                print(f"The fast engine does not take this tokenizer: {encoder.refusal}.")
            self._encoders[parse_special_tokens] = encoder
        return self._encoders[parse_special_tokens]

    def places(self) -> list[str]:
        return [*super().places(), f"{self.folder}/{self.withdrawal.name}"]

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        return self.build[Split].expected_chunks(only_new=only_inputs_changed)

    def resources(self, text_bytes: int) -> Resources:
        """Enough for a vocabulary of 250,000 pieces."""
        return Resources(700 + 6 * self.build[Split].largest_chunk_bytes / 1e6, minutes(text_bytes, 60), most_threads=4)
