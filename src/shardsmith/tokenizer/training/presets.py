"""The kinds of tokenizer that can be trained. A new one is an entry here, and its defaults in config/training.py."""

import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sentencepiece import SentencePieceNormalizer
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from shardsmith.tokenizer.training.learners import Reserved, learn_bpe, learn_unigram, learn_wordpiece
from shardsmith.tokenizer.training.words import Texts, Words, count_gpt_words, count_words

# Not the form feed or the vertical tab: BERT's normalizer deletes those, and so joins the words around them.
SPACES = " \t\n\r"


@dataclass(frozen=True)
class Preset:
    pipeline: Callable[[bool], Tokenizer]  # all but the model, cased or not
    count: Callable[[Texts, Tokenizer], Words]
    learn: Callable[[Words, Reserved], models.Model]
    roles: dict[str, str]  # the special tokens, which take the first ids in this order
    model_configs: dict[str, dict[str, Any]]
    inputs: tuple[str, ...] = ("input_ids", "attention_mask")


def _roberta(cased: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKD(), normalizers.BertNormalizer(lowercase=not cased)])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.BertPreTokenizer(), pre_tokenizers.ByteLevel(add_prefix_space=True)]
    )
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _gpt(cased: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _bert(cased: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=not cased)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", pair="[CLS] $A [SEP] $B:1 [SEP]:1", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def _t5(cased: bool) -> Tokenizer:
    # T5's own form of NFKC.
    rules = SentencePieceNormalizer(rule_name="nmt_nfkc" if cased else "nmt_nfkc_cf").serialized_model_proto()
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer = normalizers.Precompiled(ModelProto.FromString(rules).normalizer_spec.precompiled_charsmap)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A </s>", pair="$A </s> $B </s>", special_tokens=[("</s>", 1)]
    )
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


def _sizes(base: dict[str, Any], large: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {"base": base, "large": base | large}


# The base sizes of BERT, RoBERTa and GPT-2 are the defaults of their config classes.
LARGE_ENCODER = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}

PRESETS = {
    "roberta": Preset(
        _roberta,
        partial(count_words, breaks=SPACES + string.punctuation),
        learn_bpe,
        {"pad": "<pad>", "bos": "<s>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>", "cls": "<s>", "sep": "</s>"},
        _sizes({"model_type": "roberta", "type_vocab_size": 1, "layer_norm_eps": 1e-5}, LARGE_ENCODER),
    ),
    "gpt": Preset(
        _gpt,
        count_gpt_words,
        learn_bpe,
        {"eos": "<|endoftext|>", "bos": "<|endoftext|>", "pad": "<|pad|>"},
        _sizes({"model_type": "gpt2"}, {"n_embd": 1280, "n_layer": 36, "n_head": 20}),
    ),
    "bert": Preset(
        _bert,
        partial(count_words, breaks=SPACES + string.punctuation),
        learn_wordpiece,
        {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"},
        _sizes({"model_type": "bert"}, LARGE_ENCODER),
        inputs=("input_ids", "token_type_ids", "attention_mask"),
    ),
    "t5": Preset(
        _t5,
        partial(count_words, breaks=SPACES),
        learn_unigram,
        {"pad": "<pad>", "eos": "</s>", "unk": "<unk>"},
        _sizes(
            {"model_type": "t5", "d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12},
            {"d_model": 1024, "d_ff": 4096, "num_layers": 24, "num_heads": 16},
        ),
    ),
}
