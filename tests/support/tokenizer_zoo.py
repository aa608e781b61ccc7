"""Real tokenizers, and variations on them that cover the other pipelines in use."""

import atexit
import io
import json
import shutil
import tempfile
from functools import cache, lru_cache, partial
from pathlib import Path

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer, TokenizersBackend

from shardsmith.encode.encoder import SMALL_RUN_BYTES, Encoder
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
TIKTOKEN_WORDS = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]"
    r"|\s+(?!\S)|\s"
)
BLOOM_WORDS = r" ?[^(\s|[.,!?…。，、।۔،])]+"
DEEPSEEK_WORDS = (
    r"\p{N}{1,3}",
    r"[一-龥぀-ゟ゠-ヿ]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*"""
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
)
SPACED_MARKS = "so, , and, . " * 3000  # under BLOOM's pattern, this gives pieces that span a space
BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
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
        [*paragraphs()[:300], SPACED_MARKS], trainer(vocab_size=700, show_progress=False, special_tokens=["<unk>"])
    )
    return TokenizersBackend(tokenizer_object=backend, unk_token="<unk>")


def sentencepiece_model(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(paragraphs()[:300]), model_writer=model, vocab_size=700, minloglevel=2, **options
    )
    return model.getvalue()


def _llama(unreached=(), options=(), added=(), **steps):
    """BPE with byte fallback. No merge leads to the `unreached` entries."""
    tokenizer = trained(models.BPE(unk_token="<unk>"), trainers.BpeTrainer, pre_tokenizer=pre_tokenizers.Metaspace())
    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    merges = [*map(tuple, model["merges"]), ("▁", "▁"), ("▁▁", "▁▁"), (",", "▁and")]
    pieces = [*model["vocab"], *map("".join, merges), *unreached, *(f"<0x{byte:02X}>" for byte in range(256))]
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    backend = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True, **dict(options)))
    for step, value in steps.items():
        setattr(backend, step, value)
    backend.add_tokens(list(added))
    return TokenizersBackend(tokenizer_object=backend, unk_token="<unk>")


def _byte_level(*steps):
    """Small, and trained on its own pre-tokenizer, so that its pieces span whatever that lets them."""
    trainer = partial(trainers.BpeTrainer, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    return trained(models.BPE(), trainer, pre_tokenizer=_words(*steps, BYTES))


def _unigram(byte_fallback=False, **steps):
    """A part of T5's vocabulary."""
    pieces = [*map(tuple, json.loads(from_hub(T5).backend_tokenizer.to_str())["model"]["vocab"][:3000])]
    pieces += [(f"<0x{byte:02X}>", 0.0) for byte in range(256 * byte_fallback)]
    backend = Tokenizer(models.Unigram(pieces, 2, byte_fallback))
    for step, value in steps.items():
        setattr(backend, step, value)
    return TokenizersBackend(tokenizer_object=backend, unk_token="<unk>")


def _words(*steps):
    return pre_tokenizers.Sequence(list(steps))


def _split(pattern, behavior="isolated", invert=False):
    return pre_tokenizers.Split(Regex(pattern), behavior, invert)


def _split_by(pattern):
    return _words(_split(pattern), BYTES)


STRIPPING = [
    AddedToken("<tool>", lstrip=True, rstrip=True),
    AddedToken("covid", single_word=True),
    AddedToken("Größe", rstrip=True, normalized=False),
]
FIRST_WORD = partial(pre_tokenizers.Metaspace, prepend_scheme="first", split=False)

VARIATIONS = {
    "prefix space": lambda: varied(GPT2, pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=True)),
    "qwen": lambda: varied(GPT2, normalizer=normalizers.NFC(), pre_tokenizer=_split_by(QWEN_WORDS)),
    "gpt-4o": lambda: varied(GPT2, pre_tokenizer=_split_by(GPT4O_WORDS)),
    "neox": lambda: varied(GPT2, ["  ", "    ", "Größe", "<tool>"], normalizer=normalizers.NFC()),
    "stripping tokens": lambda: varied(GPT2, [*STRIPPING, "  "]),
    "digits": lambda: varied(
        GPT2, pre_tokenizer=_words(pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False))
    ),
    "bloom": lambda: _byte_level(_split(BLOOM_WORDS)),
    "multi-word": lambda: _byte_level(_split(r" ?\p{L}+(?: \p{L}+)?|\s+|[^\s\p{L}]+")),
    "three patterns": lambda: _byte_level(*map(_split, DEEPSEEK_WORDS)),
    "possessive": lambda: _byte_level(_split(TIKTOKEN_WORDS, "removed", invert=True)),
    "falcon": lambda: _byte_level(
        pre_tokenizers.Punctuation("contiguous"), pre_tokenizers.Digits(), _split("[0-9]{3}")
    ),
    "llama": lambda: _llama(added=STRIPPING, pre_tokenizer=FIRST_WORD()),
    "older llama": lambda: _llama(
        added=["covid"], normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    ),
    "gemma": lambda: _llama(
        options={"fuse_unk": True},
        added=[AddedToken("\n\n", normalized=False)],
        normalizer=normalizers.Replace(" ", "▁"),
        pre_tokenizer=pre_tokenizers.Split(" ", "merged_with_previous"),
    ),
    "whole words": lambda: _llama(["▁Zanzibar"], {"ignore_merges": True}, pre_tokenizer=pre_tokenizers.Metaspace()),
    "bpe with unknowns": lambda: trained(
        models.BPE(unk_token="<unk>", fuse_unk=True), trainers.BpeTrainer, pre_tokenizer=pre_tokenizers.Whitespace()
    ),
    "bpe with a suffix": lambda: trained(
        models.BPE(unk_token="<unk>", end_of_word_suffix="</w>"),
        partial(trainers.BpeTrainer, end_of_word_suffix="</w>"),
        normalizer=normalizers.Sequence([normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " ")]),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
    ),
    "bpe by word": lambda: varied(
        GPT2,
        normalizer=normalizers.Sequence([normalizers.NFKD(), normalizers.BertNormalizer()]),
        pre_tokenizer=_words(pre_tokenizers.BertPreTokenizer(), pre_tokenizers.ByteLevel(add_prefix_space=True)),
    ),
    "bert with words": lambda: varied(BERT, ["covid", "Größe", "<tool>"]),
    "bert with a phrase": lambda: varied(BERT, ["new york"]),
    "bert with accents": lambda: varied(BERT, normalizer=normalizers.BertNormalizer(strip_accents=False)),
    "small wordpiece": lambda: trained(
        models.WordPiece(unk_token="<unk>"),
        trainers.WordPieceTrainer,
        normalizer=normalizers.BertNormalizer(lowercase=False),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
    ),
    "t5 with words": lambda: varied(T5, ["covid", "Größe", "<tool>"]),
    "t5 with nfkc": lambda: varied(T5, normalizer=normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])),
    "t5 with rounded sums": lambda: TokenizersBackend(tokenizer_object=from_hub(T5).backend_tokenizer),
    "t5 keeping spaces": lambda: varied(T5, pre_tokenizer=pre_tokenizers.Metaspace()),
    "albert": lambda: _unigram(
        normalizer=normalizers.Sequence(
            [
                normalizers.Replace("``", '"'),
                normalizers.NFKD(),
                normalizers.StripAccents(),
                normalizers.Nmt(),
                normalizers.Strip(left=False),
                normalizers.Replace(Regex(" {2,}"), "▁"),
            ]
        ),
        pre_tokenizer=pre_tokenizers.Metaspace(),
    ),
    "unigram with bytes": lambda: _unigram(
        byte_fallback=True,
        normalizer=normalizers.Sequence([normalizers.Strip(), normalizers.Replace(Regex(r"(?<=a)b"), "c")]),
        pre_tokenizer=_words(pre_tokenizers.Split(" ", "removed"), pre_tokenizers.Metaspace()),
    ),
    "no pre-tokenizer": lambda: _unigram(normalizer=normalizers.Replace(" ", "▁")),
    "word level": lambda: trained(
        models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer, pre_tokenizer=pre_tokenizers.Whitespace()
    ),
}
# The engine does not take these.
REFUSED = {
    "scripts": lambda: _byte_level(pre_tokenizers.UnicodeScripts()),
    "looking behind": lambda: _byte_level(_split(r"(?<=[a-z]) ")),
}


@cache
def saved(name):
    """A Hub tokenizer or a variation, and the folder that it is saved in."""
    tokenizer = (VARIATIONS | REFUSED).get(name, partial(from_hub, name))()
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    save_tokenizer(tokenizer, folder)
    return tokenizer, folder


def for_a_large_run(folder, **options):
    """An encoder that uses the engine however little text it gets."""
    encoder = Encoder(folder, **options)
    encoder.expect(SMALL_RUN_BYTES)
    return encoder


@lru_cache(4)  # each holds word caches
def encoder_of(name, **options):
    return for_a_large_run(saved(name)[1], **options)


def expected_ids(tokenizer, texts):
    return tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"]
