"""Render conversations, encode their texts in batches, and flag each id that overlaps a trained stretch."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import tokenizers

from shardsmith.core.conversations import Conversation, Message
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import batches, from_strings, to_arrow, to_bytes
from shardsmith.encode.chat.escaping import Escaper
from shardsmith.encode.chat.masking import Masker
from shardsmith.encode.chat.samples import NEXT_QUESTION, QUESTION, REPLY, SYSTEM
from shardsmith.encode.chat.template import ChatTemplate, Unrenderable
from shardsmith.encode.encoder import Encoder
from shardsmith.encode.offsets import Spellings
from shardsmith.encode.pipeline import Pipeline, hidden_name
from shardsmith.encode.reference import Reference
from shardsmith.encode.settings import Chatting
from shardsmith.store.files import read_json
from shardsmith.store.vocabulary import Vocabulary

BATCH_BYTES = 2 << 20

_decode = msgspec.json.Decoder(Conversation).decode


class EncodedChats(NamedTuple):
    ids: Ragged
    trained: np.ndarray  # a flag for each of `ids.values`
    rejected: dict[int, str]  # the conversations that the template cannot render, which have no ids, and why


class ChatEncoder:
    """Raises `UserError` for a template that cannot serve. `name` is how errors call it.

    The special tokens that a message spells stay text, unless `parse_special_tokens` is true.
    """

    def __init__(self, folder: Path, settings: Chatting, name: str, parse_special_tokens: bool = False) -> None:
        self._pipeline, self._vocabulary = Pipeline.load(folder), Vocabulary.load(folder)
        self._parses_messages = parse_special_tokens
        config = read_json(folder / "tokenizer_config.json")
        tokens = {key: value for key, value in config.items() if key.endswith("_token") and isinstance(value, str)}
        sources = _own_templates(folder) if settings.template is None else [settings.template]
        compiled = [ChatTemplate(source, name, tokens, settings.today) for source in sources]
        self._controls = self._find_controls(compiled[0])
        self._escaper = Escaper(self._controls.values())
        eos = tokens.get("eos_token")
        maskers = [Masker(template, settings.loss, self._controls.values(), eos) for template in compiled]
        self._masker, self._tool_masker = maskers[0], maskers[-1]

    def encode(self, stored: Ragged, encoder: Encoder) -> EncodedChats:
        """`stored` holds each `Conversation` as JSON. `encoder` must parse special tokens, for the template's."""
        trained: list[np.ndarray] = []
        rejected: dict[int, str] = {}

        def ids_of_batches() -> Iterator[Ragged]:
            first = 0
            for batch in batches(stored, BATCH_BYTES):
                encoded = self._encode_batch(batch, encoder)
                trained.append(encoded.trained)
                rejected.update({first + row: reason for row, reason in encoded.rejected.items()})
                first += len(batch)
                yield encoded.ids

        ids = Ragged.collect(ids_of_batches(), self._vocabulary.id_type, len(stored.values))
        return EncodedChats(ids, np.concatenate(trained), rejected)

    def _find_controls(self, template: ChatTemplate) -> dict[int, str]:
        """The special tokens, and any other added token that bounds a turn: DeepSeek's are not flagged as special."""
        joints, opening = _joints(template)
        special = set(self._vocabulary.special)

        def bounds_a_turn(spelling: str) -> bool:
            is_markup = spelling.strip().startswith(("<", "["))
            return is_markup and (any(spelling in joint for joint in joints) or opening.startswith(spelling))

        return {
            token["id"]: token["content"]
            for token in self._pipeline.added_tokens
            if token["id"] in special or bounds_a_turn(token["content"])
        }

    def _encode_batch(self, stored: Ragged, encoder: Encoder) -> EncodedChats:
        suspects = np.zeros(len(stored), bool) if self._parses_messages else self._escaper.suspects(stored)
        rendered: list[list[str]] = []
        marked: dict[int, list[int]] = {}
        rejected: dict[int, str] = {}
        for row, (json, suspect) in enumerate(zip(to_bytes(to_arrow(stored)), suspects.tolist(), strict=True)):
            conversation = _decode(json)
            masker = self._masker if conversation.tools is None else self._tool_masker
            try:
                if suspect:
                    stretches, marked[row] = self._escaper.unescape(
                        masker.stretches(self._escaper.escape(conversation))
                    )
                else:
                    stretches = masker.stretches(conversation)
            except Unrenderable as reason:
                stretches, rejected[row] = [""], str(reason)
            # With an even number of stretches in each conversation, every second one of the batch is trained.
            rendered.append([*stretches, ""])

        parts = from_strings([stretch for stretches in rendered for stretch in stretches])
        texts = Ragged(parts.values, parts.offsets[[0, *accumulate(map(len, rendered))]])
        ids = encoder.encode(texts)
        starts, ends, found = self._spellings.locate(texts, ids)
        trained = Ragged(_overlapping(starts, ends, parts.offsets), ids.offsets)

        redone = sorted({*np.flatnonzero(~found).tolist(), *(row for row in marked if marked[row])})
        if redone:
            new_ids, flags = zip(*(self._encode_one(rendered[row], marked.get(row, [])) for row in redone), strict=True)
            new = Ragged.from_lengths(np.concatenate(new_ids).astype(ids.values.dtype), list(map(len, new_ids)))
            ids = ids.replace(np.array(redone), new)
            trained = trained.replace(np.array(redone), Ragged(np.concatenate(flags), new.offsets))
        return EncodedChats(ids, trained.values, rejected)

    def _encode_one(self, stretches: list[str], marked: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The slow way, with the offsets of `tokenizers`. No control token may cover a marked character."""
        text = "".join(stretches)
        edges = np.array([0, *accumulate(map(len, stretches))])
        ids, starts, ends = _with_offsets(self._parsing, text)
        controls = [] if self._parses_messages else np.flatnonzero(np.isin(ids, list(self._controls))).tolist()
        covers_mark = np.searchsorted(marked, starts) < np.searchsorted(marked, ends)
        # A normalizer can also turn other characters into a spelling, which is then not in the text.
        written = [
            (position, int(ids[index]))
            for index in controls
            if not covers_mark[index]
            and (position := text.find(self._controls[ids[index]], starts[index], ends[index])) >= 0
        ]
        if len(written) < len(controls):
            text, edges = self._hide(text, edges, written)
            ids, starts, ends = _with_offsets(self._hiding, text)
        return ids, _overlapping(starts, ends, edges)

    def _hide(self, text: str, edges: np.ndarray, written: list[tuple[int, int]]) -> tuple[str, np.ndarray]:
        """Respell the tokens at these positions with the names that only the hiding tokenizer knows."""
        parts, moved, done = [], edges.copy(), 0
        for position, token in written:
            spelling, name = self._controls[token], hidden_name(token)
            if self._hiding.token_to_id(name) is not None:
                parts += [text[done:position], name]
                done = position + len(spelling)
                moved[edges >= done] += len(name) - len(spelling)
        return "".join([*parts, text[done:]]), moved

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._pipeline, self._vocabulary.size)

    @cached_property
    def _parsing(self) -> tokenizers.Tokenizer:
        return Reference(self._pipeline).tokenizer

    @cached_property
    def _hiding(self) -> tokenizers.Tokenizer:
        return Reference(self._pipeline.hiding(set(self._controls))).tokenizer


def _joints(template: ChatTemplate) -> tuple[list[str], str]:
    """What the template writes around the system's and the user's messages and after a reply; and to prompt a reply.

    The start of a reply and a default system message are left out. They may hold tokens such as `<think>`, which
    replies are meant to spell.
    """

    def render(*messages: Message, prompt: bool = False) -> str:
        try:
            return "".join(template.render(Conversation(list(messages)), prompt))
        except Unrenderable:
            return ""

    asked = render(QUESTION)
    # With no generation prompt, the reply's own start shows what opens it.
    opening = render(QUESTION, prompt=True).removeprefix(asked) or render(QUESTION, REPLY).removeprefix(asked)
    joints = [
        render(SYSTEM, QUESTION).partition(QUESTION["content"])[0],
        render(QUESTION, REPLY, NEXT_QUESTION).partition(REPLY["content"])[2],
    ]
    return joints, opening.lstrip()


def _own_templates(folder: Path) -> list[str]:
    """The tokenizer's template and, if it has one, that for conversations with tools."""
    files = [folder / "chat_template.jinja", folder / "additional_chat_templates" / "tool_use.jinja"]
    if not files[0].exists():
        raise UserError(
            "A source has `chat`, but the tokenizer has no chat template: set tokenizer.chat_template to a Jinja "
            "file, or take the tokenizer of a chat model."
        )
    return [file.read_text("utf-8") for file in files if file.exists()]


def _with_offsets(tokenizer: tokenizers.Tokenizer, text: str) -> Iterator[np.ndarray]:
    """The ids, and the characters at which they start and end."""
    encoding = tokenizer.encode(text, add_special_tokens=False)
    yield np.array(encoding.ids, np.int64)
    yield from np.array(encoding.offsets, np.int64).reshape(-1, 2).T


def _overlapping(starts: np.ndarray, ends: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Which tokens overlap a trained stretch. `edges` bound the stretches, of which every second one is trained."""
    span_starts, span_ends = edges[1:-1:2].astype(ends.dtype), edges[2::2].astype(ends.dtype)
    filled = span_starts < span_ends
    firsts, stops = np.searchsorted(ends, span_starts[filled], "right"), np.searchsorted(starts, span_ends[filled])
    # Two stretches may share a token, so a run of trained tokens starts no sooner than the one before it stops.
    bounds = np.maximum.accumulate([0, *np.column_stack([firsts, stops]).ravel().tolist(), len(starts)])
    return np.repeat(np.arange(len(bounds) - 1) % 2 == 1, np.diff(bounds))
