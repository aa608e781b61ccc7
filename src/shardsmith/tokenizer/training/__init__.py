"""Train a tokenizer: draw a sample, count its words, learn a vocabulary, and fit model configs to it."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from shardsmith.config.tokenizer import Tokenizer as TokenizerSettings
from shardsmith.config.training import DISTINCT_WORDS_MB, Training
from shardsmith.core.errors import UserError
from shardsmith.store.meta import SampledSource, TrainingFacts
from shardsmith.tokenizer.training.learners import Reserved
from shardsmith.tokenizer.training.presets import PRESETS
from shardsmith.tokenizer.training.sample import Portion
from shardsmith.tokenizer.training.words import Texts, commonest


def train(sample: dict[str, Portion], settings: TokenizerSettings, folder: Path, threads: int) -> TrainingFacts:
    """Fill the empty `folder` as `save_tokenizer` does, with a folder in it for each model config."""
    # These take seconds to import, and the `evaluate` stage needs only the sample.
    from transformers import PreTrainedTokenizerFast

    from shardsmith.tokenizer.saving import save_tokenizer
    from shardsmith.tokenizer.special_tokens import add_tokens
    from shardsmith.tokenizer.training.model_configs import load_templates, save_model_folders

    training = settings.train
    assert training is not None
    pa.set_cpu_count(threads)
    preset, reserved = PRESETS[training.preset], _reserved(training)
    templates = load_templates(training)  # first, so that a bad one costs no training
    backend, facts = learn(sample, training)
    # The general class keeps the pipeline as it is. One such as RobertaTokenizer would rebuild it when loaded.
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=training.max_length,
        model_input_names=list(preset.inputs),
        extra_special_tokens=[token for token in reserved.first + reserved.last if token not in preset.roles.values()],
        **{f"{role}_token": token for role, token in preset.roles.items()},
    )
    add_tokens(tokenizer, settings.add_tokens)
    save_tokenizer(tokenizer, folder)
    facts["notes"] += save_model_folders(templates, tokenizer, folder)
    return facts


def learn(sample: dict[str, Portion], training: Training) -> tuple[Tokenizer, TrainingFacts]:
    preset, reserved = PRESETS[training.preset], _reserved(training)
    tokenizer = preset.pipeline(training.cased)
    sizes = dict.fromkeys(sample, 0)

    def texts() -> Texts:
        for name, portion in sample.items():
            for array, times in portion.texts():
                sizes[name] += pc.sum(pc.binary_length(array), min_count=0).as_py() * times
                yield array, times

    words = preset.count(texts(), tokenizer)
    if not words:
        raise UserError("the sample holds no words: check `sources`, or raise `tokenizer.train.max_mb`")
    distinct, notes = len(words), []
    words = commonest(words, DISTINCT_WORDS_MB * 10**6)
    if len(words) < distinct:
        notes.append(f"To bound memory, training saw the commonest {len(words):,} of {distinct:,} distinct words.")
    tokenizer.model = preset.learn(words, reserved)
    tokenizer.add_special_tokens(reserved.first + reserved.last)
    if (size := tokenizer.get_vocab_size()) < training.vocab_size:
        notes.append(f"The sample was too small for {training.vocab_size:,} entries: the vocabulary has {size:,}.")
    return tokenizer, TrainingFacts(
        preset=training.preset,
        vocab_size=size,
        documents=sum(len(portion.documents) for portion in sample.values()),
        bytes=sum(sizes.values()),
        sources=_describe(sample, sizes),
        notes=notes,
    )


def _reserved(training: Training) -> Reserved:
    roles = PRESETS[training.preset].roles
    # As in T5, <extra_id_0> has the highest id.
    sentinels = [f"<extra_id_{number}>" for number in reversed(range(training.sentinels))]
    first = [token for token in dict.fromkeys([*roles.values(), *training.special_tokens]) if token not in sentinels]
    return Reserved(training.vocab_size, first, sentinels, roles.get("unk"))


def _describe(sample: dict[str, Portion], sizes: dict[str, int]) -> dict[str, SampledSource]:
    total = sum(sizes.values())
    return {
        name: {
            "share_asked": round(portion.share, 6),
            "share_achieved": round(sizes[name] / total, 6),
            "repeats": round(sizes[name] / portion.pool.bytes, 6),
            "documents": len(portion.documents),
            "bytes": sizes[name],
        }
        for name, portion in sample.items()
    }
