"""`shardsmith inspect`: print a summary of an output folder, and decoded rows."""

import os
import sys
from pathlib import Path

from shardsmith.core.errors import UserError
from shardsmith.core.wording import counted, percent, printable
from shardsmith.provenance.tracer import Tracer, describe_row
from shardsmith.report.decoding import Fragment
from shardsmith.report.rates import padding_rate
from shardsmith.report.samples import Sample, builder_of, draw_samples, legend, place_among, read_samples
from shardsmith.report.summary import summary
from shardsmith.rows.builder import settings_of
from shardsmith.store.meta import Meta, read_meta, shards_of, size_of
from shardsmith.store.outputs import Location, local_folder, name_of_output

ROWS_SHOWN = 3
MOST_TOKENS = 2048  # of a row that was not asked for by its number
COLOURS = {
    "masked": "30;43",
    "random": "30;45",
    "unchanged": "30;42",
    "trained": "30;42",
    "special": "36",
    "source": "1",
}
BRACKETS = {"masked": "⟦{}⟧", "random": "⟦{}⟧", "unchanged": "⟦={}⟧", "trained": "⟦{}⟧"}  # where there is no colour
GUTTER = "│ "  # starts each line of corpus text, which so cannot pass for one of ours


def inspect(folder: Location, partition: str, rows: int | None, seed: int, color: str, row: int | None = None) -> None:
    name, folder = name_of_output(folder), local_folder(folder)
    meta = read_meta(folder)
    rows = ROWS_SHOWN if rows is None else rows
    if rows < 0:
        raise UserError("--rows must be 0 or more")
    if rows and not shards_of(meta, partition):
        raise UserError(f"{name} has no {partition} rows: name another with --partition")
    coloured = color == "always" or (color == "auto" and sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
    if row is None:
        print(f"{_describe(meta)}\n{summary(meta, name)}")
    elif not 0 <= row < size_of(meta, partition):
        raise UserError(f"there is no row {row}: {partition} has rows 0 to {size_of(meta, partition) - 1} in {name}")
    else:
        print(_describe_row(folder, meta, partition, row))
    if not rows:
        return
    try:
        builder = builder_of(folder, meta)
        if key := _legend(legend(builder, meta), coloured):
            print(f"\n{key}")
        if row is None:
            samples = draw_samples(folder, meta, builder, partition, count=rows, seed=seed, most_tokens=MOST_TOKENS)
        else:
            place = place_among({path: meta["shards"][path]["rows"] for path in shards_of(meta, partition)}, row)
            samples = read_samples(folder, meta, builder, [place], sys.maxsize)
        for sample in samples:
            print("\n" + _show(sample, coloured))
    except (ValueError, OSError) as error:
        raise UserError(f"a row could not be read ({error}): run `shardsmith verify` on {name}") from None


def _describe_row(folder: Path, meta: Meta, partition: str, row: int) -> str:
    if "provenance" not in meta:
        return f"Row {row} of {partition}. This folder holds no origins."
    return describe_row(row, partition, Tracer(folder, meta).row(row, partition))


def _describe(meta: Meta) -> str:
    objective = settings_of(meta["config"]["objective"])
    facts = [f"`{objective.name}` rows" + (f" of up to {objective.length:,} ids" if objective.length else "")]
    parts = []
    for masking in objective.masking(meta["total"]):
        outcome = f"{percent(masking.rate)} masked" + (
            f", mean span {masking.mean_span:.2f}" if masking.mean_span else ""
        )
        if masking.part:
            parts.append(f"  {masking.part}: {outcome}\n")
        else:
            facts.append(outcome)
    facts.append(f"{percent(padding_rate(meta))} padding")
    tokenizer = printable(meta["tokenizer"]["name"] or "a trained tokenizer")
    return f"{', '.join(facts)}; from {counted(len(meta['sources']), 'source')}, with {tokenizer}\n" + "".join(parts)


def _legend(meanings: dict[str, str], coloured: bool) -> str:
    return "  ".join(_paint(kind, text, coloured) for kind, text in meanings.items() if coloured or kind in BRACKETS)


def _show(sample: Sample, coloured: bool) -> str:
    text = "".join(_fragment(fragment, coloured) for fragment in sample.row.fragments)
    if sample.row.left_out:
        text += f" … and {counted(sample.row.left_out, 'more token')}"
    return f"{_paint('source', printable(sample.source), coloured)}  {printable(sample.caption)}\n{GUTTER}{text}"


def _fragment(fragment: Fragment, coloured: bool) -> str:
    lines = fragment.text.split("\n")
    # The arrow shows a newline that is itself masked.
    lines = [f"{printable(line)}↵" for line in lines[:-1]] + [printable(lines[-1])]
    if fragment.kind == "random":
        lines[-1] += f"→{printable(fragment.stand_in)}"
    return f"\n{GUTTER}".join(_paint(fragment.kind, line, coloured) if line else "" for line in lines)


def _paint(kind: str, text: str, coloured: bool) -> str:
    if coloured and kind in COLOURS:
        return f"\x1b[{COLOURS[kind]}m{text}\x1b[0m"
    return BRACKETS.get(kind, "{}").format(text)
