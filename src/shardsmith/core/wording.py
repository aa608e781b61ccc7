"""Put numbers, and other people's text, into a form that is fit to show."""

import re

# Controls other than tab, the marks that reorder or break a line, and the surrogates of undecodable file names.
UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that cannot steer a terminal or disturb what stands beside it. ESC becomes `\\x1b`, and so on."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def percent(fraction: float) -> str:
    """Never rounded to all or nothing."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.999 < fraction < 1:
        return ">99.9%"
    return f"{fraction:.1%}".replace(".0%", "%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def abridged(count: float, units: tuple[str, ...] = ("", "k", "M", "B", "T")) -> str:
    """Three digits and a unit, as in 1.25M."""
    count, step = float(f"{count:.3g}"), 0
    while count >= 1000 and step < len(units) - 1:
        count, step = count / 1000, step + 1
    return f"{count:g}{units[step]}"


def file_size(count: float) -> str:
    return abridged(count, (" bytes", " kB", " MB", " GB", " TB"))
