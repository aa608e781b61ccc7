"""The `tokenizer.train` and `evaluation` sections."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from shardsmith.config.section import Section

DEFAULTS: dict[str, dict[str, Any]] = {
    "roberta": {"vocab_size": 64_000, "cased": False, "max_length": 512, "sentinels": 0},
    "gpt": {"vocab_size": 50_257, "cased": True, "max_length": 1024, "sentinels": 0},
    "bert": {"vocab_size": 30_522, "cased": False, "max_length": 512, "sentinels": 0},
    "t5": {"vocab_size": 32_100, "cased": True, "max_length": 512, "sentinels": 100},
}
BY_PRESET: Any = None  # the default of those keys, until the preset's takes its place
# Room for the 256 bytes and a preset's own special tokens.
LEAST_ENTRIES = 261
# The trainers' memory follows the distinct words, so they see at most this much of them.
DISTINCT_WORDS_MB = 32


class Training(Section):
    preset: Literal["roberta", "gpt", "bert", "t5"]
    """The kind of tokenizer."""
    vocab_size: int = Field(BY_PRESET, le=2**22)
    """Entries, special tokens included. By default 64,000 (`roberta`), 50,257 (`gpt`), 30,522 (`bert`) or 32,100."""
    cased: bool = BY_PRESET
    """Keep capitals and accents. By default `gpt` and `t5` do."""
    special_tokens: list[Annotated[str, Field(pattern=r"^\S+$")]] = Field(default_factory=list)
    """Special tokens to add to the preset's own."""
    sentinels: int = Field(BY_PRESET, ge=0)
    """How many of `<extra_id_0>`, `<extra_id_1>`, ... to add, for `span`. By default 100 for `t5`, and else none."""
    max_length: int = Field(BY_PRESET, ge=1)
    """The longest row that the saved model configs take. By default 1,024 for `gpt`, and else 512."""
    model_template: str | dict[str, Any] | None = None
    """A model type such as `llama`, the path of a `config.json`, or its keys: saved in place of base and large."""
    alpha: float | None = Field(None, ge=0, le=1)
    """Give each source a share proportional to its size to this power, in place of `weight`. 0 makes them equal."""
    max_documents: int = Field(10_000_000, ge=1)
    """The most documents in the sample."""
    max_mb: float = Field(256, gt=0, le=2000)
    """The most text in the sample, repeats included. It bounds the time and memory of training."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Another seed draws another sample."""

    @model_validator(mode="before")
    @classmethod
    def _preset_defaults(cls, value: Any) -> Any:
        value = {"preset": value} if isinstance(value, str) else value
        if not isinstance(value, dict):
            return value
        # With an unknown preset any defaults will do, so that it is the only fault reported.
        return DEFAULTS.get(str(value.get("preset")), DEFAULTS["gpt"]) | value

    @field_validator("model_template")
    @classmethod
    def _read_template(cls, template: str | dict[str, Any] | None) -> str | dict[str, Any] | None:
        """Replace a path by what the file says, so that an edit to the file is an edit to the settings."""
        if isinstance(template, str):
            path = Path(template).expanduser()
            path = path / "config.json" if path.is_dir() else path
            if not path.is_file() and "/" not in template:
                return template
            try:
                template = dict(json.loads(path.read_bytes()))
            except (OSError, ValueError, TypeError) as error:
                raise ValueError(
                    f"cannot read a model config from {path} ({error}). For one on the Hub, download its config.json"
                ) from None
        if template is not None and not isinstance(template.get("model_type"), str):
            raise ValueError("the template needs a `model_type`")
        return template

    @model_validator(mode="after")
    def _check(self) -> Self:
        least = LEAST_ENTRIES + len(self.special_tokens) + self.sentinels
        if self.vocab_size < least:
            raise ValueError(f"`vocab_size` must be at least {least}, to hold the alphabet and the special tokens")
        if self.preset == "gpt" and not self.cased:
            raise ValueError("`gpt` is lossless, so it is always cased: remove `cased`, or take the `roberta` preset")
        return self

    def memory_mb(self, corpus_mb: float) -> int:
        """Enough for a full sample of which a fifth is distinct words, far more than in prose or code.

        For each byte of distinct words, counting takes up to 36 bytes, and learning at most 130.
        """
        sample_mb = min(self.max_mb, corpus_mb)
        return round(1000 + 8 * sample_mb + 130 * min(sample_mb, DISTINCT_WORDS_MB))


class Evaluation(Section):
    baselines: list[str] = Field(default_factory=list)
    """Tokenizers to compare with, each a Hub name or a path."""
    documents: int = Field(1000, ge=1, le=100_000)
    """The most documents to take from each source."""
