"""One entry of `export`, and the table of layouts."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from shardsmith.config.objective import Objective
from shardsmith.config.section import Section


@dataclass(frozen=True)
class Layout:
    objective: str | None  # the one that it holds, or None for any
    files: str  # globs for what its trainer would take for data; they cover every file that the layout writes
    options: dict[str, int] = field(default_factory=dict)  # the keys that it reads, with their defaults
    needs_padding: bool = False
    needs_eos: bool = False
    extra: str | None = None  # an optional package that it imports, which is also the name of the extra


# Every layout. Its code is the module of that name in `export/layouts`.
LAYOUTS = {
    "parquet": Layout(None, "*.parquet", {"tokens_per_file": 250_000_000}),
    "joblib": Layout("span", "dataset_*.jbl dataset_meta.json", {"tokens_per_file": 30_000_000}),
    "torch": Layout(
        "mlm",
        "train/*.pt val/*.pt test/*.pt",
        {"rows_per_file": 200_000, "valid_rows_per_file": 40_000},
        needs_padding=True,
        extra="torch",
    ),
    "pandas": Layout("tokens", "train.pkl eval.pkl test.pkl"),
    "megatron": Layout("tokens", "train.bin train.idx valid.bin valid.idx test.bin test.idx", needs_eos=True),
    "datatrove": Layout("tokens", "train/*.ds* valid/*.ds* test/*.ds*", needs_eos=True),
    "llmc": Layout("tokens", "train_*.bin val_*.bin test_*.bin", {"tokens_per_file": 100_000_000}, needs_eos=True),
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
    def layout(self) -> Layout:
        return LAYOUTS[self.name]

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
