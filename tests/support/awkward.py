"""Generated strings of the kinds that tokenizer engines get wrong."""

import random
import string
import sys
import unicodedata
from functools import cache

FRAGMENTS = [
    *("the", "Hello", "WORLD", "don", "naïve", "ΟΔΟΣ", "İı", "straße", "мир", "東京", "한국", "नमस्ते", "ที่นี่", "عَرَبِيّ"),
    *("'s", "'T", "'ll", "'RE", "’s", "0", "42", "1000", "３", "²", "½", "ﬁ", "™", "ª", "´", "Å", "K", "##", "▁", "Ġ"),
    *(" ", " ", " ", " ", "  ", "    ", "\t", "\n", "\n\n", "\r\n", "\r", "\x0b", "\x0c", "\x1c", "\x00", "\x7f"),
    *("\x85", "\xa0", "\xad", "\u1680", "\u2003", "\u2028", "\u3000", "\u200b", "\u200c", "\u200d", "\ufeff", "\ufffd"),
    *("\u0301", "\u0308", "\u0323", "\u0338", "\u0341", "\u0345", "\u3099", "\uff9e", "\ufe0f", "\u0600", "\u0d4e"),
    *(
        "\u1100",
        "\u1161",
        "\u11a8",
        "\u09c7",
        "\u09be",
        "\u094d",
        "\u302e",
        "ｶ",
        "👩",
        "🏽",
        "🇫",
        "\U0001d165",
        "\ue000",
    ),
    *string.punctuation,
]


@cache
def _by_category():
    """Drawing a category first gives marks and separators the same chance as the many letters."""
    categories = {}
    for character in map(chr, range(sys.maxunicode + 1)):
        if character < "\U00032400" or "\U000e0000" <= character < "\U000e0200":
            categories.setdefault(unicodedata.category(character), []).append(character)
    del categories["Cs"]
    return list(categories.values())


def awkward_strings(count, seed=0, extra=()):
    rng = random.Random(seed)

    def fragment():
        kind = rng.random()
        if kind < 0.12:
            return rng.choice(rng.choice(_by_category()))
        if kind < 0.16:
            return rng.choice(FRAGMENTS) * rng.choice([2, 3, 7, 13, 34, 101])
        return rng.choice(extra if extra and kind < 0.3 else FRAGMENTS)

    return ["".join(fragment() for _ in range(rng.choice([1, 2, 3, 5, 8, 20]))) for _ in range(count)]
