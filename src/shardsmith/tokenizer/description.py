"""Work out a tokenizer's `Vocabulary`: the roles of its special tokens, and how its pieces make words and sentences."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count, takewhile
from typing import Any

import numpy as np
import tokenizers

from shardsmith.core.byte_level import BYTE_OF
from shardsmith.store.vocabulary import Vocabulary

SENTENCE_END = re.compile(r"""[)\]"'”’»」』）]*[.!?…。！？｡؟۔।॥።։]+[)\]"'”’»」』）]*""")
BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
NO_LIMIT = 10**9  # `transformers` gives a tokenizer that states no limit a huge one


def describe(tokenizer: Any) -> Vocabulary:
    """`tokenizer` is a `transformers` tokenizer."""
    backend = tokenizer.backend_tokenizer
    ids = backend.get_vocab()
    size = max(ids.values()) + 1
    sentinels = [ids[name] for name in takewhile(ids.__contains__, (f"<extra_id_{number}>" for number in count()))]
    added = backend.get_added_tokens_decoder()
    special = {*tokenizer.all_special_ids, *sentinels, *(index for index, token in added.items() if token.special)}
    prefix, suffix = _wrapping(backend)
    special.update(prefix, suffix)
    texts = _texts(backend, {piece: index for piece, index in ids.items() if piece and index not in special})
    # Byte-level BPE marks only spaces, though it also splits words at punctuation.
    in_word = _is_letter if _is_byte_level(backend) else _is_unspaced
    return Vocabulary(
        size=size,
        pad=tokenizer.pad_token_id,
        bos=tokenizer.bos_token_id,
        eos=tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id,
        unk=tokenizer.unk_token_id,
        mask=tokenizer.mask_token_id,
        prefix=prefix,
        suffix=suffix,
        special=sorted(special),
        sentinels=sentinels,
        sentence_ends=sorted(index for index, text in texts.items() if SENTENCE_END.fullmatch(text.strip())),
        word_continuations=_bits(size, (index for index, text in texts.items() if in_word(text[0]))),
        # A lone space belongs to the word after it.
        word_parts=_bits(size, (index for index, text in texts.items() if text == " " or in_word(text[-1]))),
        max_length=int(tokenizer.model_max_length) if tokenizer.model_max_length < NO_LIMIT else None,
    )


def _wrapping(backend: Any) -> tuple[list[int], list[int]]:
    """The ids that the tokenizer puts before and after a text."""
    placeholder = 2**32 - 1
    stand_in = tokenizers.Tokenizer(tokenizers.models.WordLevel({"text": placeholder}))
    stand_in.post_processor = backend.post_processor
    ids = stand_in.encode("text").ids
    position = ids.index(placeholder)
    return ids[:position], ids[position + 1 :]


def _texts(backend: Any, ids: dict[str, int]) -> dict[int, str]:
    """Each piece as plain text, with a space on the side where the tokenizer marks the edge of a word."""
    model = backend.model
    if marker := getattr(model, "continuing_subword_prefix", None):
        return {
            index: piece.removeprefix(marker) if piece.startswith(marker) and piece != marker else f" {piece}"
            for piece, index in ids.items()
        }
    if marker := getattr(model, "end_of_word_suffix", None):
        return {index: piece.replace(marker, " ") for piece, index in ids.items()}
    if type(model).__name__ == "WordLevel":
        return {index: f" {piece}" for piece, index in ids.items()}
    if _is_byte_level(backend):
        return {
            index: piece.translate(BYTE_OF).encode("latin-1", "replace").decode(errors="replace")
            for piece, index in ids.items()
        }
    return {
        index: bytes.fromhex(byte[1]).decode(errors="replace")
        if (byte := BYTE_PIECE.fullmatch(piece))
        else piece.replace("▁", " ")
        for piece, index in ids.items()
    }


def _is_byte_level(backend: Any) -> bool:
    return "ByteLevel" in repr(backend.pre_tokenizer)


def _is_letter(character: str) -> bool:
    """Marks and digits count too, and so does a part of a character, which decodes as U+FFFD."""
    return character == "\ufffd" or unicodedata.category(character)[0] in "LMN"


def _is_unspaced(character: str) -> bool:
    """Chinese and Japanese have no spaces, so their punctuation must do, or a whole document would be one word."""
    return not character.isspace() and character not in "，。、；：！？"


def _bits(size: int, members: Iterable[int]) -> str:
    flags = np.zeros(size, bool)
    flags[list(members)] = True
    return np.packbits(flags).tobytes().hex()
