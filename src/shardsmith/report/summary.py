"""The few lines that end a run."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from shardsmith.core.labels import PARTITIONS
from shardsmith.core.wording import counted, percent, printable
from shardsmith.report import REPORT_FILE
from shardsmith.report.curation import by_filter
from shardsmith.report.findings import findings
from shardsmith.store.meta import Meta, MixFacts, shards_of, size_of

MIXED_SOURCES_LISTED = 20


def summary(meta: Meta, output: Path | str, work: Mapping[str, str] | None = None) -> str:
    """`work` has further lines, by their titles, on what the run did."""
    total = meta["total"]
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in by_filter(total["dropped"]).items())
    truncated = total["tokens_dropped"].get("truncated")
    lines = {
        "records": f"{total['read']:,} read, {total['kept']:,} kept",
        "dropped": dropped or "none",
        "tokens": f"{total['tokens']['kept']:,} kept" + (f", {truncated:,} truncated" if truncated else ""),
    }
    for name in PARTITIONS:
        if shards := len(shards_of(meta, name)):
            rows = size_of(meta, name)
            lines[name] = f"{rows:,} row{'s' * (rows > 1)} in {shards:,} shard{'s' * (shards > 1)}"
    if spelling := total.get("spelling_special"):
        lines["special"] = (
            f"{counted(spelling, 'document')} spelt a special token, which stayed text. For text that is already "
            "rendered, set the source's `parse_special_tokens`"
        )
    if meta["config"]["tokenizer"].get("add_tokens"):
        size = meta["tokenizer"]["vocab_size"]
        lines["added"] = f"with `tokenizer.add_tokens` the vocabulary has {size:,} entries, and so must the model"
    if meta["tokenizer"].get("engine_withdrawn"):
        lines["engine"] = "the fast engine failed an audit and was withdrawn, so `tokenizers` encoded every chunk"
    lines |= work or {}
    lines["output"] = str(output)
    lines["report"] = f"{output}/{REPORT_FILE}"
    facts = [f"{name:<8} {text}" for name, text in lines.items()]
    mixture = _mixture(meta["mix"]) if "mix" in meta else ()
    warnings = [f"warning  {problem} {cure}" for problem, cure in findings(meta)]
    return "\n".join(map(printable, [*facts, *mixture, *meta["notes"], *warnings]))


def _mixture(mix: MixFacts) -> Iterator[str]:
    yield f"mix      {counted(mix['tokens'], 'token')} in train, for a budget of {mix['budget']:,}"
    sources = sorted(mix["sources"].items(), key=lambda source: -source[1]["tokens"])
    for name, source in sources[:MIXED_SOURCES_LISTED]:
        yield f"{percent(source['share_achieved']):>14} {name}, repeats: {source['repeats']:.3g}"
    if len(sources) > MIXED_SOURCES_LISTED:
        yield f"         and {counted(len(sources) - MIXED_SOURCES_LISTED, 'more source')}, which the report lists"
