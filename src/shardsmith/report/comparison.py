"""The comparison as plain text."""

from shardsmith.store.meta import Comparison

COLUMNS = {
    "fragmentation": ("tokens/word", ".3f"),
    "bytes_per_token": ("bytes/token", ".2f"),
    "unknown_rate": ("unknown", ".3%"),
    "round_trips": ("round trips", ".1%"),
}


def comparison_table(results: Comparison) -> str:
    """All sources together, then each one if there are several, then the notes."""
    tokenizers = results["tokenizers"]
    if not tokenizers:
        return "\n".join(results["notes"])
    sources = list(next(iter(tokenizers.values()))["sources"])
    rows = [["source", "tokenizer", *(heading for heading, _ in COLUMNS.values())]]
    rows += [_row("overall", label, scores["overall"]) for label, scores in tokenizers.items()]
    if len(sources) > 1:
        rows += [_row(name, label, scores["sources"][name]) for name in sources for label, scores in tokenizers.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<<" + ">" * len(COLUMNS)
    lines = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)) for row in rows
    ]
    return "\n".join([f"Tokenizers on {results['documents']:,} documents:", *lines, *results["notes"]])


def _row(source: str, label: str, metrics: dict[str, float]) -> list[str]:
    return [source, label, *(format(metrics[key], style) for key, (_, style) in COLUMNS.items())]
