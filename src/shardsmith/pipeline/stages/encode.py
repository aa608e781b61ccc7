"""`tokenize`: turn each chunk's text into bare ids."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from shardsmith.encode.settings import Chatting, Encoding, Infilling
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
    from shardsmith.encode.chat.encoder import ChatEncoder
    from shardsmith.encode.encoder import Encoder
    from shardsmith.encode.infill import Infiller
    from shardsmith.pipeline.build import Build
    from shardsmith.rows.builder import RowBuilder


class TokenizeSettings(msgspec.Struct, frozen=True):
    engine: str
    sources: dict[str, Encoding]
    template_name: str  # for errors
    objective: msgspec.Raw  # as JSON. Only the room in its rows counts, and only for `fim`


@dataclass(frozen=True)
class ChunkToEncode(Task):
    chunk: Chunk
    encoding: Encoding


class Tokenize(Stage[TokenizeSettings, ChunkToEncode]):
    name, version, unit = "tokenize", 1, "chunk"
    libraries = ("tokenizers",)
    settings_type = TokenizeSettings

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        self._chat_encoders: dict[Encoding, ChatEncoder] = {}
        self._infillers: dict[Infilling, Infiller] = {}

    @classmethod
    def freeze(cls, config: Config) -> TokenizeSettings:
        tokenizer, sources = config.tokenizer, {}
        template = tokenizer.read_chat_template()
        for source in config.sources:
            chat = Chatting(source.loss, tokenizer.chat_date, template) if source.chat else None
            asked = source.fim
            fim = Infilling(asked.rate, asked.spm, tuple(asked.tokens or ()), config.seed) if asked else None
            sources[source.label] = Encoding(config.parses_special_tokens(source), chat, fim)
        template_name = tokenizer.chat_template or f"The chat template of {tokenizer.name}"
        objective = config.objective.model_dump_json(exclude=config.objective.unread_keys())
        return TokenizeSettings(tokenizer.engine, sources, template_name, msgspec.Raw(objective.encode()))

    @classmethod
    def libraries_for(cls, config: Config) -> Sequence[str]:
        return (*cls.libraries, "jinja2") if any(source.chat for source in config.sources) else cls.libraries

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

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        """Each source's, with the room that a piece of an infilled document has."""
        encodings = dict(self.settings.sources)
        for name, encoding in encodings.items():
            if encoding.fim:
                encodings[name] = replace(encoding, fim=replace(encoding.fim, room=self.builder.longest_document))
        return encodings

    @cached_property
    def builder(self) -> RowBuilder:
        """The objective's, which the later stages use too."""
        from shardsmith.rows.builder import builder_for
        from shardsmith.store.vocabulary import Vocabulary

        vocabulary = Vocabulary.load(self.build[PrepareTokenizer].folder)
        return builder_for(msgspec.json.decode(self.settings.objective), vocabulary)

    def task_for(self, source: str, chunk: Chunk) -> ChunkToEncode:
        encoding = self.encodings[source]
        return ChunkToEncode(f"{self.folder}/{key_of(self.engine, encoding, chunk.name)}", chunk.bytes, chunk, encoding)

    def tasks(self) -> list[ChunkToEncode]:
        """Equal chunks share theirs."""
        self.build[Split].require_chat_columns()
        tasks = (self.task_for(source, chunk) for source, chunk, _ in curated_chunks(self.build))
        return list({task.place: task for task in tasks}.values())

    def is_done(self, task: ChunkToEncode) -> bool:
        return self.cache.path(task.table).exists()

    def run(self, task: ChunkToEncode, threads: int) -> None:
        from shardsmith.store.ids import ChunkIds, IdFacts, write_ids
        from shardsmith.store.segments import read_conversations, read_hashes, read_texts

        if self.engine == "auto" and self.withdrawal.exists():
            raise Outdated
        encoding = task.encoding
        rejected: dict[int, str] = {}
        parses = encoding.parse_special_tokens
        reserved = self._infiller(encoding.fim).unflagged_sentinels if encoding.fim and not parses else frozenset()
        # A chat template writes special tokens, and `ChatEncoder` keeps those of the messages apart.
        encoder = self._encoder(parses or encoding.chat is not None, reserved, threads)
        texts = (read_conversations if encoding.chat else read_texts)(self.cache, task.chunk)
        before = Counter(encoder.documents)
        if encoding.chat:
            ids, trained, rejected = self._chat_encoder(encoding).encode(texts, encoder)
            encoded = ChunkIds(ids, trained=trained)
        elif encoding.fim:
            ids, pieces = self._infiller(encoding.fim).encode(texts, read_hashes(self.cache, task.chunk), encoder)
            encoded = ChunkIds(ids, pieces=pieces)
        else:
            encoded = ChunkIds(encoder.encode(texts))
        if encoder.audit_failed:
            write_text(self.withdrawal, "")
            raise Outdated
        facts = IdFacts(dict(encoder.documents - before), 0 if parses else encoder.spelling_special(texts), rejected)
        write_ids(self.cache.path(task.table), encoded, facts)

    @cached_property
    def _encoders(self) -> dict[tuple[bool, frozenset[int]], Encoder]:
        return {}

    def _encoder(self, parse_special_tokens: bool, reserved: frozenset[int], threads: int) -> Encoder:
        """One for the whole job, so that its cache of words stays warm."""
        from shardsmith.encode.encoder import Encoder

        key = parse_special_tokens, reserved
        if key not in self._encoders:
            encoder = Encoder(self.build[PrepareTokenizer].folder, self.engine, parse_special_tokens, threads, reserved)
            # So what encodes a chunk does not depend on which job takes it, or on what that job did before.
            encoder.expect(sum(chunk.bytes for _, chunk in self.build[Split].chunks()))
            if encoder.refusal:
                print(f"The fast engine does not take this tokenizer: {encoder.refusal}.")
            self._encoders[key] = encoder
        return self._encoders[key]

    def _chat_encoder(self, encoding: Encoding) -> ChatEncoder:
        from shardsmith.encode.chat.encoder import ChatEncoder

        assert encoding.chat
        if encoding not in self._chat_encoders:
            folder, name = self.build[PrepareTokenizer].folder, self.settings.template_name
            self._chat_encoders[encoding] = ChatEncoder(folder, encoding.chat, name, encoding.parse_special_tokens)
        return self._chat_encoders[encoding]

    def _infiller(self, fim: Infilling) -> Infiller:
        from shardsmith.encode.infill import Infiller

        if fim not in self._infillers:
            self._infillers[fim] = Infiller(self.build[PrepareTokenizer].folder, fim)
        return self._infillers[fim]

    def check_fit(self) -> None:
        """Refuse a chat template or `fim` that cannot serve, before any text is tokenized."""
        for encoding in set(self.encodings.values()):
            if encoding.chat:
                self._chat_encoder(encoding)
            if encoding.fim:
                self._infiller(encoding.fim)

    def places(self) -> list[str]:
        return [*super().places(), f"{self.folder}/{self.withdrawal.name}"]

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        return self.build[Split].expected_chunks(only_new=only_inputs_changed)

    def resources(self, text_bytes: int) -> Resources:
        """Enough for a vocabulary of 250,000 pieces."""
        return Resources(700 + 6 * self.build[Split].largest_chunk_bytes / 1e6, minutes(text_bytes, 60), most_threads=4)
