"""The report: one HTML page that needs no script and no other file."""

import json
from collections import Counter
from pathlib import Path

import jinja2

from shardsmith.core import wording
from shardsmith.core.counts import Accounts, Counts, add_up
from shardsmith.core.labels import PARTITIONS
from shardsmith.report import charts, rates
from shardsmith.report.comparison import COLUMNS
from shardsmith.report.curation import funnel
from shardsmith.report.findings import findings
from shardsmith.report.samples import builder_of, draw_samples, legend
from shardsmith.rows.settings import stored_tokens
from shardsmith.store.evidence import Evidence
from shardsmith.store.meta import Meta, shards_of

SAMPLE_ROWS = 4
SAMPLE_TOKENS = 600  # a whole row of T5's

REASONS = {
    "empty": "no text",
    "bad_row": "could not be read",
    "duplicate": "repeats an earlier text",
    "leak": "also in another partition",
    "contaminated": "overlaps a benchmark",
    "too_long": "too long to filter",
    "not_in_mix": "beyond its source's share",
    "no_tokens": "yields no token",
    "min_tokens": "too short",
    "max_unknown": "too much unknown",
    "overflow": "longer than a row",
    "unmaskable": "nothing to mask",
    "no_labels": "nothing to train on",
    "truncated": "past the row's end",
}


def render_report(output: Path, meta: Meta, evidence: Evidence | None = None) -> str:
    """The shards and the tokenizer that `meta` names must be in `output` already."""
    builder = builder_of(output, meta)
    objective, total, partitions = builder.objective, meta["total"], _partitions(meta)
    longest = builder.longest_document if objective.length else None
    first = next(iter(partitions))
    samples = draw_samples(output, meta, builder, first, count=SAMPLE_ROWS, seed=0, most_tokens=SAMPLE_TOKENS)
    page = _environment().get_template("report.html")
    return page.render(
        meta=meta,
        objective=objective,
        total=total,
        maskings=list(objective.masking(total)),
        stored_tokens=stored_tokens(total),
        findings=findings(meta),
        evidence=evidence,
        funnel=funnel,
        reasons=REASONS,
        records={name: _records(counts) for name, counts in meta["sources"].items()},
        tokens={name: _tokens(counts) for name, counts in meta["sources"].items()},
        all_records=_records(total),
        all_tokens=_tokens(total),
        partitions=partitions,
        stored=add_up(partitions.values()),
        longest=longest,
        document_chart=charts.document_histogram(total["document_lengths"], longest),
        span_chart=charts.span_histogram(total["span_lengths"]) if total["span_lengths"] else None,
        samples=samples,
        legend=legend(builder, meta),
        metrics=COLUMNS,
        config=json.dumps(meta["config"], indent=2, ensure_ascii=False),
    )


def _records(counts: Accounts) -> Counts:
    """The records that were read, by where they went."""
    return {"kept": counts["kept"], **_largest_first(counts["dropped"])}


def _tokens(counts: Accounts) -> Counts:
    return {"kept": counts["tokens"].get("kept", 0), **_largest_first(counts["tokens_dropped"])}


def _largest_first(reasons: Counts) -> Counts:
    return dict(Counter(reasons).most_common())


def _partitions(meta: Meta) -> dict[str, Counts]:
    def size(path: str) -> Counts:
        return {"shards": 1} | {fact: meta["shards"][path][fact] for fact in ("rows", "tokens", "bytes")}

    return {name: add_up(map(size, shards_of(meta, name))) for name in PARTITIONS if shards_of(meta, name)}


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(rates=rates, share=wording.share, counted=wording.counted)
    environment.filters.update(percent=wording.percent, abridged=wording.abridged, file_size=wording.file_size)
    return environment


def _shown(value: object) -> object:
    """Every value passes through here on its way to being escaped."""
    if type(value) is str:
        return "\n".join(map(wording.printable, value.split("\n")))
    return f"{value:,}" if type(value) is int else value
