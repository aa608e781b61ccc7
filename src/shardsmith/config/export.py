"""One entry of `export`, and the table of layouts."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from shardsmith.config.objective import Objective
from shardsmith.config.section import Section

STREAMING_MB = 800  # what a job needs when it holds no file in memory
BYTES_PER_HELD_TOKEN = 20


@dataclass(frozen=True)
class ExportLayout:
    """What must be known of a layout before its module, and the libraries behind that, are imported."""

    objective: str | None  # the one that it holds, or None for any
    files: str  # globs for what its trainer would take for data; they cover every file that the layout writes
    options: dict[str, int] = field(default_factory=dict)  # the keys that it reads, with their defaults
    libraries: tuple[str, ...] = ()  # the distributions whose versions shape its bytes
    extra: str | None = None  # an optional package that it imports, which is also the name of the extra
    needs_padding: bool = False
    needs_eos: bool = False
    holds_labels: bool = False  # whether a `labels` column, which says what is trained, reaches the trainer
    holds_file_in_memory: bool = False


# Every layout. Its code is the module of that name in `export/layouts`.
LAYOUTS = {
    "parquet": ExportLayout(None, "*.parquet", {"tokens_per_file": 250_000_000}, ("pyarrow",), holds_labels=True),
    "joblib": ExportLayout(
        "span",
        "dataset_*.jbl dataset_meta.json",
        {"tokens_per_file": 30_000_000},
        ("joblib",),
        holds_labels=True,
        holds_file_in_memory=True,
    ),
    "torch": ExportLayout(
        "mlm",
        "train/*.pt val/*.pt test/*.pt",
        {"rows_per_file": 200_000, "valid_rows_per_file": 40_000},
        ("torch",),
        extra="torch",
        needs_padding=True,
        holds_labels=True,
        holds_file_in_memory=True,
    ),
    "pandas": ExportLayout("tokens", "train.pkl eval.pkl test.pkl", libraries=("pandas",), holds_file_in_memory=True),
    "megatron": ExportLayout("tokens", "train.bin train.idx valid.bin valid.idx test.bin test.idx", needs_eos=True),
    "datatrove": ExportLayout("tokens", "train/*.ds* valid/*.ds* test/*.ds*", needs_eos=True),
    "llmc": ExportLayout(
        "tokens", "train_*.bin val_*.bin test_*.bin", {"tokens_per_file": 100_000_000}, needs_eos=True
    ),
}

if TYPE_CHECKING:
    Name = str
else:
    Name = Literal[tuple(LAYOUTS)]


class Export(Section):
    main_key = "name"

    name: Name
    """The layout."""
    tokens_per_file: int | None = Field(None, ge=1, le=10**9)
    """A partition is divided evenly into files of about this many input ids, or fewer. By default 30 million for
    `joblib`, 100 million for `llmc` and 250 million for `parquet`."""
    rows_per_file: int | None = Field(None, ge=1, le=10**9)
    """`torch`: the rows in each training file but the last. By default 200,000."""
    valid_rows_per_file: int | None = Field(None, ge=1, le=10**9)
    """`torch`: the same for validation and test files. By default 40,000."""

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        options = self.layout.options
        for key in self.model_dump(exclude={"name", *options}, exclude_none=True):
            raise ValueError(f"`{self.name}` has no `{key}`: remove it. Its options: {', '.join(options) or 'none'}")
        for key, default in options.items():
            setattr(self, key, getattr(self, key) or default)
        return self

    @property
    def layout(self) -> ExportLayout:
        return LAYOUTS[self.name]

    def memory_mb(self, tokens: int, row_length: int | None) -> float:
        """What the job needs for a data set of about that many tokens."""
        if not self.layout.holds_file_in_memory:
            return STREAMING_MB
        if self.rows_per_file and self.valid_rows_per_file and row_length:
            held = max(self.rows_per_file, self.valid_rows_per_file) * row_length
        else:
            held = min(tokens, self.tokens_per_file or tokens)
        return STREAMING_MB + BYTES_PER_HELD_TOKEN * held / 1e6

    def check(self, objective: Objective) -> None:
        """Raise ValueError if this layout cannot hold the objective."""
        if self.layout.objective not in (None, objective.name):
            fitting = [name for name, layout in LAYOUTS.items() if layout.objective in (None, objective.name)]
            raise ValueError(
                f"the `{self.name}` export cannot hold the `{objective.name}` objective: set objective.name to "
                f"{self.layout.objective}, or `export` to {' or '.join(fitting)}"
            )
        if self.layout.needs_padding and not objective.pad:
            raise ValueError(f"the `{self.name}` export holds rows of one length: set objective.pad to true")
