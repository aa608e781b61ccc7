"""A tokenizer's `tokenizer.json`: its steps from text to ids."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson

Step = dict[str, Any]

# Hidden tokens are named after this. It is random, so that no text can spell it. No id depends on it.
HIDDEN = f"hidden{os.urandom(12).hex()}"

# The pattern that `ByteLevel` has built in.
GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# Normalizers that look no further than a character and the marks on it.
BY_CLUSTER = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Precompiled", "StripAccents"}
FALLBACK_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]


@dataclass(frozen=True)
class Pipeline:
    normalizers: list[Step]
    pre_tokenizers: list[Step]
    model: Step
    added_tokens: list[Step]

    @classmethod
    def load(cls, tokenizer_folder: Path) -> Pipeline:
        stored = orjson.loads((tokenizer_folder / "tokenizer.json").read_bytes())
        if merges := stored["model"].get("merges"):
            stored["model"]["merges"] = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
        return cls(
            _flatten(stored["normalizer"], "normalizers"),
            _flatten(stored["pre_tokenizer"], "pretokenizers"),
            stored["model"],
            stored["added_tokens"],
        )

    def to_json(self) -> bytes:
        return orjson.dumps(
            {
                "normalizer": _nest(self.normalizers, "normalizers"),
                "pre_tokenizer": _nest(self.pre_tokenizers, "pretokenizers"),
                "model": self.model,
                "added_tokens": self.added_tokens,
            }
        )

    @property
    def matched_tokens(self) -> list[Step]:
        """The added tokens that are looked for in a text."""
        return [token for token in self.added_tokens if not token["content"].startswith(HIDDEN)]

    def hiding(self, special: set[int]) -> Pipeline:
        """The same pipeline, but no text yields these ids, bar the unknown token for what is unknown.

        The tokens are renamed rather than removed, which would renumber the others. A token of one character stays in
        the model, or that character would be lost.
        """
        model = dict(self.model)
        is_unigram = model["type"] == "Unigram"
        if is_unigram:
            pieces = {index: model["vocab"][index][0] for index in special if index < len(model["vocab"])}
        else:
            pieces = {index: piece for piece, index in model["vocab"].items() if index in special}
        kept = {index for index, piece in pieces.items() if len(piece) == 1}
        names = {piece: hidden_name(index) for index, piece in pieces.items() if index not in kept}
        if is_unigram:
            model["vocab"] = [(names.get(piece, piece), score) for piece, score in model["vocab"]]
        else:
            model["vocab"] = {names.get(piece, piece): index for piece, index in model["vocab"].items()}
            model["unk_token"] = names.get(model["unk_token"], model["unk_token"])
        if model["type"] == "BPE":
            model["merges"] = _merges_without(model, set(names))
        added = [
            {**token, "content": hidden_name(token["id"])} if token["id"] in special else token
            for token in self.added_tokens
            if token["id"] not in kept
        ]
        return replace(self, model=model, added_tokens=added)


def hidden_name(token: int) -> str:
    """The letter at the end keeps a digit that follows the name in a text from making it another token's."""
    return f"{HIDDEN}{token}x"


def kinds(steps: list[Step]) -> list[str]:
    return [step["type"] for step in steps]


def _merges_without(model: Step, pieces: set[str]) -> list[list[str]]:
    marker = len(model["continuing_subword_prefix"] or "")
    return [
        merge
        for merge in model["merges"]
        if merge[0] not in pieces and merge[1] not in pieces and merge[0] + merge[1][marker:] not in pieces
    ]


def _flatten(step: Step | None, key: str) -> list[Step]:
    if step is None:
        return []
    return [leaf for child in step[key] for leaf in _flatten(child, key)] if step["type"] == "Sequence" else [step]


def _nest(steps: list[Step], key: str) -> Step | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)
