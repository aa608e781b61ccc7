"""Which files of a folder or an archive are data, and which of those belong to the split that a source names."""

import re
from fnmatch import fnmatchcase

from shardsmith.core.errors import UserError
from shardsmith.split.formats import ENDINGS

# What sits beside the data in a downloaded or exported folder.
CHECKSUMS = re.compile(
    r"((sha\d*|md5|b2|check)sums?|sha\d+|md5)(\.txt)?|.*\.(sha\d+|md5)(sums?)?(\.txt)?", re.IGNORECASE
)
BOOKKEEPING = re.compile(r"_SUCCESS|_(common_)?metadata|dataset_infos?\.json|Thumbs\.db|desktop\.ini")
NOTICES = re.compile(r"(README|LICEN[CS]E)(\.md|\.txt)?", re.IGNORECASE)

EVERY_SPLIT = "all"
USUAL_SPLITS = "train|training|validation|valid|val|dev|test|testing|eval"


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def is_data(name: str, format: str | None) -> bool:
    if format == "hub":  # its README says which files make each split
        return True
    return not (
        CHECKSUMS.fullmatch(name) or BOOKKEEPING.fullmatch(name) or (format != "text" and NOTICES.fullmatch(name))
    )


def matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether a glob matches this path, or a folder above it."""
    if not (parts and pattern):
        return not pattern
    if pattern[0] == "**":
        return any(matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return (parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])) and matches(parts[1:], pattern[1:])


class SplitChooser:
    """Judges the files of one folder or archive as they come, because a tar archive has no list of its names."""

    def __init__(self, place: str, wanted: str | None) -> None:
        self._place = place
        self._wanted = wanted
        words = f"{re.escape(wanted)}|{USUAL_SPLITS}" if wanted else USUAL_SPLITS
        self._word = re.compile(rf"(?<![^\W_])({words})(?![^\W\d_])", re.IGNORECASE)
        self._splits_by_series: dict[str, dict[str, str]] = {}  # with one file of each, to show
        self._took_any = False

    def takes(self, path: str, if_unnamed: bool = False) -> bool:
        """Whether to read the file at this path inside the folder; `if_unnamed`, where it names no split."""
        if self._wanted == EVERY_SPLIT:
            return True
        split, series = self.split_of(path)
        if split:
            splits = self._splits_by_series.setdefault(series, {})
            splits.setdefault(split, path)
            if self._wanted is None and len(splits) > 1 and any(name.startswith("train") for name in splits):
                raise UserError(
                    f"{self._place} has the splits {', '.join(splits)} (as in {' and '.join(splits.values())}). "
                    f"Set the source's `split` to one of them, or to `{EVERY_SPLIT}` to read every file."
                )
        taken = self._wanted is None or (split == self._wanted.lower() if split else if_unnamed)
        self._took_any |= taken
        return taken

    def split_of(self, path: str) -> tuple[str | None, str]:
        """The split that the path names last, and the other words of that name, which a series of files shares.

        `wiki.train.txt` and `wiki.test.txt` are a series; `night-train.txt` and `test-pilot.txt` are not.
        """
        if self._word.search(path):
            for name in reversed(path.split("/")):
                if splits := self._word.findall(name):
                    *words, _ = re.split(r"[\W_]+", self._word.sub("", name).lower() + ("" if "." in name else "."))
                    others = [word for word in words if word.isalpha() and word != "of" and f".{word}" not in ENDINGS]
                    return splits[-1].lower(), " ".join(others)
        return None, ""

    def finish(self) -> None:
        if self._wanted in (None, EVERY_SPLIT) or self._took_any:
            return
        splits = ", ".join(sorted({split for splits in self._splits_by_series.values() for split in splits}))
        cure = f"It has the splits {splits}: set `split` to one of them" if splits else "Drop `split`"
        raise UserError(f"No file of {self._place} has the split {self._wanted!r} in its name or folder. {cure}.")


def choose_split(data_set: str, splits: list[str], wanted: str | None) -> list[str]:
    """For a data set that lists its splits."""
    if wanted in splits or (wanted is None and len(splits) == 1):
        return [wanted or splits[0]]
    if wanted == EVERY_SPLIT:
        return splits
    raise UserError(f"{data_set} has the splits {', '.join(splits)}. Set the source's `split` to one of them.")
