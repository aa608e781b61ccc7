"""Tokenizers from a bare file, which says nothing of what its special tokens are for."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import orjson
import tokenizers
from transformers import BertTokenizer, TokenizersBackend

from shardsmith.config.tokenizer import Role, Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.tokenizer.origin import FILE_SUFFIXES, merges_beside
from shardsmith.tokenizer.special_tokens import PLACEHOLDER, assign_roles, require_known

# The likeliest spelling comes first.
SPELLINGS: dict[Role, tuple[str, ...]] = {
    "pad": ("[PAD]", "<pad>", "<|pad|>", "<|padding|>"),
    "bos": ("<s>", "<bos>", "[BOS]", "<|begin_of_text|>", "<|startoftext|>"),
    "eos": ("</s>", "<eos>", "[EOS]", "<|end_of_text|>", "<|endoftext|>"),
    "unk": ("[UNK]", "<unk>"),
    "mask": ("[MASK]", "<mask>"),
    "cls": ("[CLS]", "<cls>"),
    "sep": ("[SEP]", "<sep>"),
}


def bare_file(path: Path) -> Path | None:
    """The path if it is a file, or the tokenizer file in a folder that has no config for `AutoTokenizer` to go by."""
    if path.is_file():
        return path
    if any((path / name).exists() for name in ("tokenizer_config.json", "special_tokens_map.json", "config.json")):
        return None
    names = ("tokenizer.json", "vocab.txt", "*.model", "*.spm", "*vocab.json", "encoder.json")
    return next((file for name in names for file in sorted(path.glob(name))), None)


def load_bare_file(path: Path, settings: Tokenizer) -> Any:
    if path.suffix not in FILE_SUFFIXES:
        raise ValueError(f"its name ends in none of {', '.join(FILE_SUFFIXES)}")
    if path.name.endswith("merges.txt"):
        raise UserError(f"tokenizer: {path} is half of a tokenizer. Set `tokenizer` to the vocab.json beside it.")
    if path.suffix == ".txt":
        return _from_wordpieces(path, settings)
    merges = merges_beside(path)
    # People also give a tokenizer.json the name of a vocabulary.
    if merges and not isinstance(orjson.loads(path.read_bytes()).get("model"), dict):
        tokenizer = _from_merges(path, merges)
    elif path.suffix == ".json":
        tokenizer = TokenizersBackend(tokenizer_file=str(path))
    else:
        tokenizer = _from_sentencepiece(path)
    # Where the file marks its special tokens, an unmarked "<s>" is ordinary text.
    marked = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
    candidates = marked if marked and path.suffix == ".json" else tokenizer.get_vocab()
    guessed = _well_known_roles(candidates) | _unknown_role(tokenizer)
    assign_roles(tokenizer, {role: token for role, token in guessed.items() if role not in settings.special_tokens})
    return tokenizer


def _well_known_roles(tokens: Collection[str]) -> dict[Role, str]:
    return {role: token for role, spellings in SPELLINGS.items() for token in reversed(spellings) if token in tokens}


def _unknown_role(tokenizer: Any) -> dict[Role, str]:
    backend = tokenizer.backend_tokenizer
    model = orjson.loads(backend.to_str())["model"]
    token = model.get("unk_token") if model.get("unk_id") is None else backend.id_to_token(model["unk_id"])
    return {"unk": token} if token and backend.token_to_id(token) is not None else {}


def _from_wordpieces(path: Path, settings: Tokenizer) -> Any:
    with path.open(encoding="utf-8-sig") as file:
        vocabulary = {line.rstrip("\n"): index for index, line in enumerate(file)}
    known = _well_known_roles(vocabulary)
    roles: dict[Role, str] = {"unk": "[UNK]", "cls": known.get("bos", "[CLS]"), "sep": known.get("eos", "[SEP]")}
    roles |= {role: token for role, token in known.items() if role not in ("bos", "eos")}
    roles |= {role: token for role, token in settings.special_tokens.items() if token not in settings.add_tokens}
    require_known(roles, vocabulary)
    lowercase = settings.lowercase
    if lowercase is None:
        pieces = vocabulary.keys() - roles.values()
        lowercase = all(piece == piece.lower() or PLACEHOLDER.fullmatch(piece) for piece in pieces)
    # Left out, these two would be added to the vocabulary. Given `vocab_file` for `vocab`, the class would ignore it.
    tokens = {"pad_token": None, "mask_token": None} | {f"{role}_token": token for role, token in roles.items()}
    return BertTokenizer(vocab=vocabulary, do_lower_case=lowercase, **tokens)


def _from_merges(path: Path, merges: Path) -> Any:
    """GPT-2's byte-level BPE. Other kinds of BPE have files of the same names, which do not say how to split words."""
    if not merges.is_file():
        raise UserError(f"tokenizer: {path} needs its {merges.name} beside it. Copy that there.")
    backend = tokenizers.Tokenizer(tokenizers.models.BPE.from_file(str(path), str(merges)))
    pieces = backend.get_vocab()
    has_every_byte = all(byte in pieces for byte in tokenizers.pre_tokenizers.ByteLevel.alphabet())
    marks_word_ends = "a</w>" in pieces  # as CLIP's does
    if not has_every_byte or marks_word_ends:
        raise UserError(
            f"tokenizer: {path} is not byte-level BPE like GPT-2's, and does not say how to split words. "
            "Set `tokenizer` to the model's Hub name, or to its tokenizer.json."
        )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    return TokenizersBackend(tokenizer_object=backend)


def _from_sentencepiece(path: Path) -> Any:
    from transformers.convert_slow_tokenizer import SentencePieceExtractor

    model = SentencePieceExtractor(str(path)).proto  # first, because the conversion takes a bad file for another format
    tokenizer = TokenizersBackend(**TokenizersBackend._convert_from_sentencepiece(str(path), {}))
    backend, normalizer = tokenizer.backend_tokenizer, model.normalizer_spec
    if (
        isinstance(backend.model, tokenizers.models.Unigram)
        and normalizer.name.startswith("nmt_nfkc")
        and normalizer.add_dummy_prefix
        and normalizer.remove_extra_whitespaces
        and not any(piece.type == piece.USER_DEFINED or "▁" in piece.piece[1:] for piece in model.pieces)
    ):
        # SentencePiece's defaults. No piece spans words, so the text can go word by word as T5's does, which is faster.
        pieces = [(piece.piece, piece.score) for piece in model.pieces]
        backend.model = tokenizers.models.Unigram(pieces, model.trainer_spec.unk_id, model.trainer_spec.byte_fallback)
        backend.normalizer = tokenizers.normalizers.Precompiled(normalizer.precompiled_charsmap)
        _split_at_spaces(backend, model.trainer_spec.byte_fallback)
    return tokenizer


def _split_at_spaces(backend: tokenizers.Tokenizer, byte_fallback: bool) -> None:
    """SentencePiece's normalizer turns all white space into spaces but U+0085, which it treats as part of a word.

    The fast engine splits at any white space. So where U+0085 is unknown, another unknown character takes its place.
    """
    next_line, stand_in = "\x85", "\ufffd"
    split: tokenizers.pre_tokenizers.PreTokenizer
    if byte_fallback or any(next_line in piece or stand_in in piece for piece in backend.get_vocab()):
        split = tokenizers.pre_tokenizers.Split(" ", "removed")
    else:
        replace = tokenizers.normalizers.Replace(next_line, stand_in)
        backend.normalizer = tokenizers.normalizers.Sequence([backend.normalizer, replace])
        split = tokenizers.pre_tokenizers.WhitespaceSplit()
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Sequence([split, tokenizers.pre_tokenizers.Metaspace()])
