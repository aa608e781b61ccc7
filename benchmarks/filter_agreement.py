"""How often each filter says what datatrove's class does: with our splitter put in, and as it ships."""

import json
import random
from pathlib import Path

from benchmarks.contenders import BASELINES
from benchmarks.curation import FILTERS, KINDS, read_texts, rivals_python, shuffled
from benchmarks.harness import measure, table
from shardsmith.config.curation import Filter
from shardsmith.core.texts import from_strings, to_strings
from shardsmith.curate.filtering import apply_filters
from shardsmith.curate.sieve import Sieve

DOCUMENTS = {"prose": 11_000, "code": 3000, "other languages": 6000}
SHIPPED_SHARE = 10  # one in this many goes through spaCy
LONGEST = 30_000  # characters
METHOD = """\
Each filter alone, on real documents of up to 30,000 characters. With our splitter in datatrove 0.10.1's classes, the
reason for each drop and each edited text must be the same. As it ships, with spaCy's English words and sentences, a
tenth of the documents are compared, and only whether they are kept.

"""


def run(corpus: Path, work: Path) -> str:
    python, rng, rows = rivals_python(corpus), random.Random(0), []

    def theirs(texts: list[str], splitter: str) -> dict[str, list[list[str | None]]]:
        (work / "texts.json").write_text(json.dumps(texts))
        measure(python, BASELINES / "with_datatrove_filters.py", work / "texts.json", splitter, work / "verdicts.json")
        return json.loads((work / "verdicts.json").read_text())

    for kind, count in DOCUMENTS.items():
        texts = shuffled((text for text in read_texts(corpus / KINDS[kind]) if len(text) <= LONGEST), rng)[:count]
        plain, shipped = theirs(texts, "plain"), theirs(texts[::SHIPPED_SHARE], "spacy")
        ours = {name: outcomes(texts, name) for name in FILTERS}
        differing = sum(own != other for name in FILTERS for own, other in zip(ours[name], plain[name], strict=True))
        rows.append([kind, f"{len(texts):,}", differing])
        for name in FILTERS:
            pairs = zip(ours[name][::SHIPPED_SHARE], shipped[name], strict=True)
            rows[-1].append(f"{sum(bool(own[0]) == bool(other[0]) for own, other in pairs) / len(shipped[name]):.1%}")
    header = ["Text", "Documents", "Differences, our splitter", *(f"`{name}`, as it ships" for name in FILTERS)]
    return METHOD + table(header, rows)


def outcomes(texts: list[str], name: str) -> list[list[str | None]]:
    sieve = Sieve(from_strings(texts))
    apply_filters(sieve, [Filter.model_validate(name)], {}, str)
    reasons = {row: reason for reason, rows in sieve.dropped.items() for row in rows.tolist()}
    return [
        [reasons[row], None] if row in reasons else [None, text] for row, text in enumerate(to_strings(sieve.texts))
    ]
