"""What a file's name says about how to read it."""

from shardsmith.core.errors import UserError

FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".txt": "text",
    ".text": "text",
    ".md": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
}
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".xz": "xz"}


def compression_of(path: str) -> str | None:
    return COMPRESSIONS.get(_ending(path))


def format_of(path: str) -> str:
    ending = _ending(path.rpartition(".")[0] if compression_of(path) else path)
    if ending not in FORMATS:
        raise UserError(
            f"{path}: its name does not say how to read it (known endings: {', '.join(FORMATS)}). "
            "Set `format`, or leave the file out with a glob in `path`."
        )
    return FORMATS[ending]


def _ending(path: str) -> str:
    return "." + path.rpartition(".")[2].lower()
