"""Real tokenizers, and variations on them that cover the other pipelines in use."""

import atexit
import io
import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer, TokenizersBackend

from shardsmith.encode.encoder import Encoder
from shardsmith.tokenizer.saving import save_tokenizer
from support.corpus import BERT, GPT2, T5, paragraphs

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
QWEN_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GPT4O_WORDS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
ADDED = ["covid", "Größe", "<tool>", "new york", "  ", "    "]


@cache
def from_hub(name):
    return AutoTokenizer.from_pretrained(name)


def varied(name, added=(), **steps):
    """A Hub tokenizer with other steps, or with more tokens."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    for step, value in steps.items():
        setattr(tokenizer.backend_tokenizer, step, value)
    tokenizer.add_tokens(list(added))
    return tokenizer


def trained(model, trainer, **steps):
    backend = Tokenizer(model)
    for step, value in steps.items():
        setattr(backend, step, value)
    backend.train_from_iterator(
        paragraphs()[:300], trainer(vocab_size=700, show_progress=False, special_tokens=["<unk>"])
    )
    return TokenizersBackend(tokenizer_object=backend, unk_token="<unk>")


def sentencepiece_model(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(paragraphs()[:300]), model_writer=model, vocab_size=700, minloglevel=2, **options
    )
    return model.getvalue()


def _llama(**steps):
    tokenizer = trained(models.BPE(unk_token="<unk>"), trainers.BpeTrainer, pre_tokenizer=pre_tokenizers.Metaspace())
    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    vocabulary = model["vocab"] | {f"<0x{byte:02X}>": len(model["vocab"]) + byte for byte in range(256)}
    backend = Tokenizer(
        models.BPE(vocabulary, list(map(tuple, model["merges"])), unk_token="<unk>", byte_fallback=True)
    )
    for step, value in steps.items():
        setattr(backend, step, value)
    return TokenizersBackend(tokenizer_object=backend, unk_token="<unk>")


def _words(*steps):
    return pre_tokenizers.Sequence(list(steps))


def _split_by(pattern):
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return _words(pre_tokenizers.Split(Regex(pattern), "isolated"), byte_level)


# For each: the engine that should take it, and how to build it.
VARIATIONS = {
    "prefix space": ("gigatoken", lambda: varied(GPT2, pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=True))),
    "qwen": ("gigatoken", lambda: varied(GPT2, normalizer=normalizers.NFC(), pre_tokenizer=_split_by(QWEN_WORDS))),
    "gpt-4o": ("gigatoken", lambda: varied(GPT2, pre_tokenizer=_split_by(GPT4O_WORDS))),
    "neox": ("gigatoken", lambda: varied(GPT2, ["  ", "    ", "Größe", "<tool>"], normalizer=normalizers.NFC())),
    "stripping tokens": (
        "gigatoken",
        lambda: varied(GPT2, [AddedToken("<tool>", lstrip=True, rstrip=True), AddedToken("covid", single_word=True)]),
    ),
    "digits": (
        "tokenizers",
        lambda: varied(
            GPT2, pre_tokenizer=_words(pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False))
        ),
    ),
    "llama": ("gigatoken", lambda: _llama(pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False))),
    "older llama": (
        "gigatoken",
        lambda: _llama(normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])),
    ),
    "bert with words": ("tokie", lambda: varied(BERT, ["covid", "Größe", "<tool>"])),
    "bert with a phrase": ("tokie", lambda: varied(BERT, ["new york"])),
    "bert with accents": ("tokie", lambda: varied(BERT, normalizer=normalizers.BertNormalizer(strip_accents=False))),
    "small wordpiece": (
        "tokie",
        lambda: trained(
            models.WordPiece(unk_token="<unk>"),
            trainers.WordPieceTrainer,
            normalizer=normalizers.BertNormalizer(lowercase=False),
            pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
        ),
    ),
    "t5 with words": ("tokie", lambda: varied(T5, ["covid", "Größe", "<tool>"])),
    "t5 with nfkc": (
        "tokie",
        lambda: varied(T5, normalizer=normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])),
    ),
    "t5 with rounded sums": ("tokie", lambda: TokenizersBackend(tokenizer_object=from_hub(T5).backend_tokenizer)),
    "t5 keeping spaces": ("tokie", lambda: varied(T5, pre_tokenizer=pre_tokenizers.Metaspace())),
    "word level": (
        "tokenizers",
        lambda: trained(
            models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer, pre_tokenizer=pre_tokenizers.Whitespace()
        ),
    ),
    "bpe by word": (
        "gigatoken",
        lambda: varied(
            GPT2,
            normalizer=normalizers.Sequence([normalizers.NFKD(), normalizers.BertNormalizer()]),
            pre_tokenizer=_words(pre_tokenizers.BertPreTokenizer(), pre_tokenizers.ByteLevel(add_prefix_space=True)),
        ),
    ),
}


@cache
def saved(name):
    """A Hub tokenizer or a variation, and the folder that it is saved in."""
    tokenizer = VARIATIONS[name][1]() if name in VARIATIONS else from_hub(name)
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    save_tokenizer(tokenizer, folder)
    return tokenizer, folder


@cache
def encoder_of(name, **options):
    return Encoder(saved(name)[1], **options)


def expected_ids(tokenizer, texts):
    return tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"]
