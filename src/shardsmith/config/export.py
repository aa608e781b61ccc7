"""One entry of `export`, and the table of layouts."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from shardsmith.config.objective import Objective
from shardsmith.config.section import Section

STREAMING_MB = 800  # what a job needs when it holds no file in memory
BYTES_PER_HELD_TOKEN = 16
BLEND_TEXT, BLEND_JSON = "blend.txt", "blend.json"  # written beside the sources' folders by `per_source`


@dataclass(frozen=True)
class ExportLayout:
    """What must be known of a layout before its module, and the libraries behind that, are imported."""

    objective: str | None  # the one that it holds, or None for any
    files: str  # globs for what its trainer would take for data; they cover every file that the layout writes
    options: dict[str, int] = field(default_factory=dict)  # the keys that it reads, with their defaults
    valid_name: str = "valid"  # what its trainer calls that partition
    libraries: tuple[str, ...] = ("numpy",)  # the distributions whose versions shape its bytes; NumPy's shuffles
    extra: str | None = None  # an optional package that it imports, which is also the name of the extra
    needs_padding: bool = False
    needs_eos: bool = False
    needs_two_byte_ids: bool = False
    holds_labels: bool = False  # whether a `labels` column, which says what is trained, reaches the trainer
    holds_file_in_memory: bool = False

    def name_of(self, partition: str) -> str:
        return self.valid_name if partition == "valid" else partition


def _token_stream(files: str, valid_name: str = "valid", **options: int) -> ExportLayout:
    """A layout of documents end to end. `files` are those of one partition, whose name stands for `{}`."""
    globs = " ".join(files.replace("{}", name) for name in ("train", valid_name, "test"))
    return ExportLayout("tokens", globs, {**options, "per_source": False}, valid_name, needs_eos=True)


# Every layout. Its code is the module of that name in `export/layouts`.
LAYOUTS = {
    "parquet": ExportLayout(
        None,
        "*.parquet train/*.parquet validation/*.parquet test/*.parquet",
        {"tokens_per_file": 250_000_000, "folders": False, "shuffle": False},
        libraries=("numpy", "pyarrow"),
        holds_labels=True,
    ),
    "joblib": ExportLayout(
        "span",
        "dataset_*.jbl dataset_meta.json",
        {"tokens_per_file": 30_000_000},
        holds_labels=True,
        holds_file_in_memory=True,
    ),
    "torch": ExportLayout(
        "mlm",
        "train/*.pt val/*.pt test/*.pt",
        {"rows_per_file": 200_000, "valid_rows_per_file": 40_000},
        valid_name="val",
        needs_padding=True,
        holds_labels=True,
    ),
    "pandas": ExportLayout("tokens", "train.pkl eval.pkl test.pkl", valid_name="eval", libraries=()),
    "megatron": _token_stream("{}.bin {}.idx"),
    "datatrove": _token_stream("{}/*.ds*"),
    "llmc": _token_stream("{}_*.bin", "val", tokens_per_file=100_000_000),
    "npy": _token_stream("{}_*.npy offsets/{}_*.npy", "val", tokens_per_file=100_000_000),
    "nanogpt": replace(_token_stream("{}.bin meta.pkl", "val"), needs_two_byte_ids=True),
    "mds": replace(
        _token_stream("{}/shard.*.mds {}/index.json", "val", tokens_per_file=16_000_000, row_length=2048),
        holds_file_in_memory=True,
    ),
    "litdata": replace(
        _token_stream("{}/chunk-*.bin {}/index.json", "val", tokens_per_file=16_000_000),
        libraries=("numpy", "litdata"),
        extra="litdata",
        holds_file_in_memory=True,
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
    """A partition is divided into files of about this many input ids, or fewer. By default 16 million for `litdata`
    and `mds`, 30 million for `joblib`, 100 million for `llmc` and `npy`, and 250 million for `parquet`."""
    per_source: bool | None = None
    """Token streams: a folder for each source, and the sources' weights in Megatron's blend format."""
    row_length: int | None = Field(None, ge=16, le=2**24)
    """`mds`: the ids in a sample. Set it to the trainer's `max_seq_len`. By default 2,048."""
    folders: bool | None = None
    """`parquet`: put the files in `train/`, `validation/` and `test/`."""
    shuffle: bool | None = None
    """`parquet`: shuffle each partition, for a trainer that reads rows in order."""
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
            if getattr(self, key) is None:
                setattr(self, key, default)
        return self

    @property
    def layout(self) -> ExportLayout:
        layout = LAYOUTS[self.name]
        if not self.per_source:
            return layout
        in_each_folder = [f"*/{glob}" for glob in layout.files.split()]
        return replace(layout, files=" ".join([BLEND_TEXT, BLEND_JSON, *in_each_folder]))

    def number(self, option: str) -> int:
        """An option that this layout reads, and that therefore has a value."""
        return int(getattr(self, option))

    def memory_mb(self, tokens: int, row_length: int | None) -> float:
        """What the job needs for a data set of about that many tokens."""
        held = row_length or 0
        if self.layout.holds_file_in_memory:
            held += min(tokens, self.number("tokens_per_file"))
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
