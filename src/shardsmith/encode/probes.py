"""Texts on which the engine must agree with the reference before it is trusted."""

import string

from shardsmith.core.byte_level import BYTE_OF
from shardsmith.encode.pipeline import HIDDEN, Pipeline, kinds

PLAIN_CHARACTERS = string.ascii_letters + string.digits + string.punctuation + " \t\n\r"

SENTENCES = [
    "",
    "The quick brown fox doesn't jump; it's 12:30, and THEY'RE late (again)!",
    "I'll say we've paid $1,234,567.89 on 2024-02-29, you'd say 1000000 or 007.",
    "def f(x):\n\tif x >= 10:\r\n        return {'a': [x**2, ~x]}  # why?\n\n\nprint(f(0x1F), camelCase_name)",
    "  two spaces before,   three between, a tab\t's, and two after  ",
    "https://www.example.org/a/b?c=d&e=f#g first.last@example.org",
    "Ça, c'est l'été à Zürich. Ἀθῆναι ΟΔΟΣ Привет, мир! İstanbul ﬁn ＡＢＣ ½",
    "東京は晴れ。 中文 标点， 한국어 문장 नमस्ते दुनिया مرحبا بالعالم ไทย",
    "e\u0301 a\u0323\u0308 👩\u200d💻 🇫🇷 no\u00a0break zero\u200bwidth nul\x00 del\x7f",
    *(blank * count for blank in (" ", "\n", "\t", " \r\n") for count in (1, 2, 5)),
    # Repeats are where scores tie, and where WordPiece gives up on a word.
    " ".join(character * count for character in "-=.0a" for count in (3, 4, 5, 7, 10, 13, 100, 101)),
]


def admission_probes(pipeline: Pipeline) -> list[str]:
    spellings = [token["content"] for token in pipeline.matched_tokens[:200]]
    return [
        *SENTENCES,
        *PLAIN_CHARACTERS,
        # These show whether a character counts as a letter, digit, space or mark.
        *(character.join(["a", "B ", "1", "!'", "'s ", " ", ""]) for character in PLAIN_CHARACTERS),
        *(f"{spelling} a{spelling}b {spelling}{spelling} c" for spelling in spellings),
    ]


def vocabulary_probes(pipeline: Pipeline) -> list[str]:
    """For each entry of the vocabulary, a text that spells it."""
    model = pipeline.model
    pieces = [piece for piece, _ in model["vocab"]] if model["type"] == "Unigram" else list(model["vocab"])
    if prefix := model.get("continuing_subword_prefix"):
        pieces = [f"a{piece.removeprefix(prefix)}" if piece.startswith(prefix) else piece for piece in pieces]
    if "ByteLevel" in kinds(pipeline.pre_tokenizers):
        pieces = [piece.translate(BYTE_OF).encode("latin-1", "ignore").decode(errors="ignore") for piece in pieces]
    spaced = [piece.replace("▁", " ") for piece in pieces if HIDDEN not in piece]
    return [*spaced, *(token["content"] for token in pipeline.matched_tokens)]
