"""Say what looks wrong in a data set, from its meta file alone. Snakemake itself imports this, so keep it light."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from shardsmith.core.counts import Accounts, Counts
from shardsmith.core.labels import NOT_IN_MIX
from shardsmith.core.wording import counted, percent, printable, share
from shardsmith.report.curation import ENGLISH_FILTERS, filter_of, funnel
from shardsmith.report.rates import padding_rate
from shardsmith.rows.builder import settings_of
from shardsmith.rows.settings import stored_tokens
from shardsmith.store.meta import MIX_TOLERANCE, Meta

MOST_PADDING = 0.3
MASKING_TOLERANCE = 0.2  # of the value that was asked for
ENOUGH_MASKED = 300  # with fewer masked tokens, chance alone can miss by that much
MOST_REPEATS = 10  # of a source in a tokenizer's training sample
NAMED_SOURCES = 3


class Finding(NamedTuple):
    problem: str  # may hold the names of sources
    cure: str  # never does, and has config keys in backticks


class Limit(NamedTuple):
    """Looks wrong once `counts[group][name]` passes the share `most` of all records or tokens."""

    group: str
    name: str
    most: float
    problem: str
    cure: str

    def share_of(self, counts: Accounts) -> float:
        tokens = counts["tokens"]
        wholes = {"dropped": counts["read"], "tokens_dropped": tokens.get("read", 0), "tokens": stored_tokens(counts)}
        return share(cast(Counts, counts)[self.group].get(self.name, 0), wholes[self.group])


# fmt: off
LIMITS = (
    Limit("tokens", "unknown", 0.01, "the tokens are unknown to the tokenizer",
          "Set `tokenizer` to one that covers this text, or drop the worst documents with `objective.max_unknown`."),
    Limit("tokens_dropped", "truncated", 0.1, "the tokens were cut off by truncation",
          "Set `objective.overflow` to `split`, or raise `objective.length`."),
    Limit("tokens_dropped", "overflow", 0.1, "the tokens were dropped in documents longer than a row",
          "Set `objective.overflow` to `split`, or raise `objective.length`."),
    Limit("dropped", "min_tokens", 0.25, "the records were dropped as too short",
          "Lower `objective.min_tokens`."),
    Limit("dropped", "max_unknown", 0.1, "the records were dropped for their unknown tokens",
          "Set `tokenizer` to one that covers this text, or raise `objective.max_unknown`."),
    Limit("dropped", "unmaskable", 0.05, "the records hold nothing that can be masked",
          "Set `tokenizer` to one that covers this text."),
    Limit("dropped", "no_labels", 0.05, "the records were dropped because nothing in their rows is trained",
          "Check that the conversations hold an answer, or raise `objective.length`."),
    Limit("dropped", "no_tokens", 0.1, "the records yield no token",
          "Check the source's `column`, and that `tokenizer` suits this text."),
    Limit("dropped", "empty", 0.6, "the records are empty",  # blank lines between paragraphs make a half
          "Check the source's `column`."),
    Limit("dropped", "bad_row", 0.01, "the records could not be read",
          "See `bad_rows.jsonl`, and check the source's `delimiter`, `quote` and `encoding`."),
    Limit("dropped", "duplicate", 0.5, "the records are duplicates",
          "Check that no two `sources` name the same files, and that `column` is the text."),
    Limit("dropped", "leak", 0.01, "the records were dropped because their text is in another partition too",
          "Check the sources' `partition` and `partition.group_by`, or set `partition.keep_leaks`."),
)
# fmt: on


def findings(meta: Meta) -> list[Finding]:
    checks = (
        _idle_sources,
        _passed_limits,
        _english_rules,
        _unchecked_items,
        _missed_mixture,
        _padding,
        _masking,
        _repeated_sources,
        _short_models,
    )
    return [finding for check in checks for finding in check(meta)]


def _idle_sources(meta: Meta) -> Iterator[Finding]:
    """One that has `weight: 0` in a mixture is idle on purpose."""
    sources = meta["sources"].items()
    if idle := [name for name, counts in sources if not counts["kept"] and NOT_IN_MIX not in counts["dropped"]]:
        yield Finding(f"Nothing was kept from {_listed(idle)}.", "Check `path` and `column` under `sources`.")


def _passed_limits(meta: Meta) -> Iterator[Finding]:
    """Each source is judged apart, since a large sound one would hide a small broken one."""
    for limit in LIMITS:
        shares = {name: limit.share_of(counts) for name, counts in meta["sources"].items()}
        worst = sorted((name for name in shares if shares[name] > limit.most), key=lambda name: -shares[name])
        if not worst:
            continue
        problem = f"{percent(limit.share_of(meta['total']))} of {limit.problem}"
        if len(shares) > 1:
            problem += " (" + _listed([f"{percent(shares[name])} in {name}" for name in worst]) + ")"
        yield Finding(f"{problem}.", limit.cure)


def _english_rules(meta: Meta) -> Iterator[Finding]:
    for name in meta["sources"]:
        steps = [step for step in funnel(meta, name) if filter_of(step.reason) in ENGLISH_FILTERS]
        if steps and (lost := share(sum(step.dropped for step in steps), steps[0].dropped + steps[0].left)) > 0.5:
            worst = max(steps, key=lambda step: step.dropped)
            yield Finding(
                f"Rules for English prose dropped {percent(lost)} of the records of {printable(name)} that reached "
                f"them, most by {worst.reason}.",
                "They expect English stop words, spaces between words and whole sentences, so they drop code, short "
                "texts and other languages. Give the source its own `filters`, or move that threshold.",
            )


def _unchecked_items(meta: Meta) -> Iterator[Finding]:
    files = meta.get("benchmarks", {})
    if unchecked := [name for name, facts in files.items() if share(facts["too_short"], facts["items"]) > 0.5]:
        yield Finding(
            f"Most items of {_listed(unchecked)} are too short to check for contamination.",
            "Check the benchmark's `column`, or lower `decontaminate.min_words`.",
        )


def _missed_mixture(meta: Meta) -> Iterator[Finding]:
    if not (mix := meta.get("mix")):
        return
    missed = [
        f"{name} ({source['tokens']:,} for {wanted:,.0f})"
        for name, source in mix["sources"].items()
        if abs(source["tokens"] - (wanted := mix["budget"] * source["share_asked"])) > MIX_TOLERANCE * wanted
    ]
    if missed:
        yield Finding(
            f"The mixture misses the tokens of {_listed(missed)} by more than {percent(MIX_TOLERANCE)}.",
            "So few rows cannot be counted out more closely: raise `mix.tokens`, or the source's `weight`.",
        )


def _padding(meta: Meta) -> Iterator[Finding]:
    objective = settings_of(meta["config"]["objective"])
    if (rate := padding_rate(meta)) > MOST_PADDING:
        cures = ["Lower `objective.length`"]
        if getattr(objective, "packing", None) == "none":
            cures.append("set `objective.packing` to `best_fit`")
        if not objective.always_pads and not any(export["name"] == "torch" for export in meta["config"]["export"]):
            cures.append("turn off `objective.pad` and let the loader pad each batch")
        yield Finding(f"{percent(rate)} of the stored positions are padding.", ", or ".join(cures) + ".")


def _masking(meta: Meta) -> Iterator[Finding]:
    objective = settings_of(meta["config"]["objective"])
    cure = "Short rows cause this, since every row gets a mask: " + (
        "set `objective.packing` to `best_fit`, or raise `objective.min_tokens`."
        if getattr(objective, "packing", None) == "none"
        else "raise `objective.length`."
    )
    for masked, rate, asked_rate, mean_span, asked_span, part in objective.masking(meta["total"]):
        if masked < ENOUGH_MASKED:
            continue
        of_part = f" of {part}" if part else ""
        # The length of a span that is not asked for varies so much that the rate needs many spans to settle.
        if abs(rate / asked_rate - 1) > MASKING_TOLERANCE and (asked_span or masked > ENOUGH_MASKED * (mean_span or 0)):
            problem = f"{percent(rate)} of the tokens{of_part} are masked, where {percent(asked_rate)} was asked for."
            yield Finding(problem, cure)
        if mean_span and asked_span and abs(mean_span / asked_span - 1) > MASKING_TOLERANCE:
            yield Finding(
                f"The mean span{of_part} has {mean_span:.2f} tokens, where {asked_span:g} was asked for.", cure
            )


def _repeated_sources(meta: Meta) -> Iterator[Finding]:
    sources = meta["tokenizer"].get("training", {}).get("sources", {})
    repeats = {name: sample["repeats"] for name, sample in sources.items()}
    if repeated := [f"{name} ({times:,.0f} times)" for name, times in repeats.items() if times > MOST_REPEATS]:
        yield Finding(
            f"The tokenizer's training sample repeats {_listed(repeated)}, so it may have learnt rare words by heart.",
            "Raise `tokenizer.train.alpha`, or lower the source's `weight`.",
        )


def _short_models(meta: Meta) -> Iterator[Finding]:
    train, length = meta["config"]["tokenizer"].get("train"), meta["config"]["objective"]["length"]
    # T5's positions are relative, and a template brings a length of its own.
    if train and train["preset"] != "t5" and not train["model_template"] and (length or 0) > train["max_length"]:
        yield Finding(
            f"Rows have up to {length:,} ids, but the saved model configs are made for {train['max_length']:,}.",
            "Raise `tokenizer.train.max_length`, or lower `objective.length`.",
        )
    if not train and (limit := meta["tokenizer"].get("max_length")) and (length or 0) > limit:
        yield Finding(
            f"Rows have up to {length:,} ids, but the tokenizer says that its model takes {limit:,}.",
            "Lower `objective.length`, unless your model takes longer rows.",
        )


def _listed(items: list[str]) -> str:
    named = [printable(item) for item in items[:NAMED_SOURCES]]
    if len(items) > NAMED_SOURCES:
        named.append(counted(len(items) - NAMED_SOURCES, "more source"))
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
