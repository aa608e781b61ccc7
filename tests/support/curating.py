"""Run filters on plain strings, and make texts for them."""

import random
from functools import cache

from shardsmith.config.curation import Filter
from shardsmith.core.texts import from_strings, to_strings
from shardsmith.curate.filtering import apply_filters
from shardsmith.curate.sieve import Sieve
from support.corpus import paragraphs, write_csv

# Each of these matters to some rule.
FRAGMENTS = [
    *["\n", "\n", "\n\n", "\n\n\n", "\r\n", "\r", "\x0b", "\x1c", "\x85", "\u2028", " ", " ", "\t", "\xa0", "\u3000"],
    *[".", ". ", "...", "....", "…", "!", "?", "。", "।", '"', "'", "’", "#", "-", "• ", "{", "_", "@", "--", "\0"],
    *["[1]", "[]", "[٣]", "[edit]", "[citation needed]", "[x]", "[[2]]", "[edi", "Lorem Ipsum", "JavaScript"],
    *[
        "uses cooKies",
        "use coo\u212aies",
        "terms of  use",
        "Privacy Policy",
        "the",
        "and",
        "a bc",
        "ab c",
        "3.14",
        "１",
    ],
    *["中文", "かな", "ไม่", "e\u0301", "\xad", "İ", "ß", "😀", "x" * 300, "é" * 1001],
]


def sift(texts, *filters, columns=None):
    """For each text: the reason for its drop and None, or None and the text that is kept."""
    sieve = Sieve(from_strings(texts))
    apply_filters(sieve, [Filter.model_validate(entry) for entry in filters], columns or {}, "row {}".format)
    outcomes = [(None, text) for text in to_strings(sieve.texts)]
    for reason, rows in sieve.dropped.items():
        for row in rows:
            outcomes[row] = (reason, None)
    return outcomes


@cache
def vocabulary():
    return sorted({word.lower() for text in paragraphs() for word in text.split() if word.isalpha()})


def random_words(rng, count):
    return rng.choices(vocabulary(), k=count)


def littered_texts(count, seed=0):
    """Real sentences, cut into lines, strewn with awkward fragments and partly repeated."""
    rng, texts = random.Random(seed), []
    while len(texts) < count:
        pieces = [f"{word} " for text in rng.sample(paragraphs(), rng.randint(1, 3)) for word in text.split()]
        pieces = pieces[: rng.choice([3, 60, 200])]
        for fragment in rng.sample(FRAGMENTS, rng.randint(0, 6)):
            for _ in range(rng.choice([1, 2, 8, 30])):
                pieces.insert(rng.randint(0, len(pieces)), fragment)
        for _ in range(rng.choice([0, 0, 1, 4])):
            start = rng.randrange(len(pieces))
            pieces += pieces[start : start + rng.choice([2, 4, 7, 10, 30])]
        if (text := "".join(pieces)).strip():
            texts.append(text)
    return texts


def random_text(rng, words=120):
    return " ".join(random_words(rng, words))


def jaccard(words, others):
    """Over runs of five words, as near-dedup estimates it."""
    own, theirs = ({tuple(side[at : at + 5]) for at in range(len(side) - 4)} for side in (words, others))
    return len(own & theirs) / len(own | theirs)


def curated_project(folder, pages):
    """Write pages, close copies of them and a benchmark, and give a config that uses every part of curation."""
    rng = random.Random(0)
    texts = ["Menu\n" + " ".join(f"To the {random_text(rng, 12)}." for _ in range(10)) for _ in range(pages)]
    corpus = write_csv(folder / "web.csv", [*texts, *(f"{text} Share it." for text in texts[::3]), "Too short."])
    return {
        "sources": {"path": str(corpus), "where": {"id": {"not": 1}}},
        "filters": ["gopher_repetition", "gopher_quality", "c4", "fineweb"],
        "dedup": "near",
        "decontaminate": str(write_csv(folder / "quiz.csv", [text[50:250] for text in texts[::7]])),
        "objective": "mlm",
        "chunk_mb": pages / 2000,
    }
