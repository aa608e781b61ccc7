"""Which files of a folder or an archive are data, and which of those belong to the split that a source names."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from shardsmith.core.errors import UserError
from shardsmith.split.formats import ARCHIVES, ENDINGS

# What sits beside the data in a downloaded or exported folder.
CHECKSUMS = re.compile(
    r"((sha\d*|md5|b2|check)sums?|sha\d+|md5|.*\.(sha\d+|md5)(sums?)?|.*[-_](sha\d+|md5)sums)(\.txt)?", re.IGNORECASE
)
BOOKKEEPING = re.compile(r"_SUCCESS|_(common_)?metadata|dataset_infos?\.json|Thumbs\.db|desktop\.ini")
NOTICES = re.compile(r"(README|LICEN[CS]E)(\.md|\.txt)?", re.IGNORECASE)

EVERY_SPLIT = "all"
USUAL_SPLITS = "train|training|validation|valid|val|dev|test|testing|eval"
# Words that say nothing of what a file holds: `train_data.jsonl` belongs with `test.csv`.
FILLERS = {"of", "data", "dataset", "set", "split", "part", "shard", *(end[1:] for end in (*ENDINGS, *ARCHIVES))}
SHARD_NUMBERS = re.compile(r"\d+-of-\d+-[0-9a-f]+")  # with the hash that older uploads to the Hub add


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


class Mention(NamedTuple):
    """A split's name in the name of a file or folder."""

    split: str
    # The name's other words. `wiki.train.txt` and `wiki.test.txt` are a series; `night-train.txt` and
    # `test-pilot.txt` are not. It is empty for a name that is only the split, such as `train` or `train-001.txt`.
    series: str


class SplitChooser:
    """Judges the files of one folder or archive as they come, because a tar archive has no list of its names."""

    def __init__(self, place: str, wanted: str | None) -> None:
        self._place = place
        self._wanted = wanted
        words = f"{re.escape(wanted)}|{USUAL_SPLITS}" if wanted else USUAL_SPLITS
        self._word = re.compile(rf"(?<![^\W_])({words})(?:set|data)?(?![^\W\d_])", re.IGNORECASE)
        self._splits_by_series: dict[str, dict[str, str]] = {}  # with one file of each, to show
        self._overruled_by_series: dict[str, dict[str, str]] = {}  # likewise, of wanted files whose names differ
        self._took_any = False

    def takes(self, path: str, if_unnamed: bool = False) -> bool:
        """Whether to read the file at this path inside the folder; `if_unnamed`, where it names no split."""
        if self._wanted == EVERY_SPLIT:
            return True
        mentions = self._mentions(path)
        if not mentions:
            taken = self._wanted is None or if_unnamed
        else:
            decisive = _decisive(mentions)
            taken = self._wanted is None or decisive.split == self._wanted.lower()
            splits = _note(self._splits_by_series, decisive, path)
            if self._wanted is None and _mixes_train(splits):
                raise UserError(
                    f"{self._place} has the splits {', '.join(splits)} (as in {' and '.join(splits.values())}). "
                    f"Set the source's `split` to one of them, or to `{EVERY_SPLIT}` to read every file."
                )
            if taken and mentions[0] != decisive:
                self._refuse_splits_within_a_split(mentions[0], path)
        self._took_any |= taken
        return taken

    def _refuse_splits_within_a_split(self, mention: Mention, path: str) -> None:
        """`train/wiki.train.txt` beside `train/wiki.test.txt` leaves it open whether the folder or the name counts."""
        splits = _note(self._overruled_by_series, mention, path)
        if _mixes_train(splits):
            raise UserError(
                f"In {self._place}, the folders and the names of {' and '.join(splits.values())} give different "
                f"splits. Choose the files with a glob in `path`, and set `split: {EVERY_SPLIT}`."
            )

    def names_the_split(self, path: str) -> bool:
        mentions = self._mentions(path)
        return bool(self._wanted and mentions and mentions[0].split == self._wanted.lower())

    def is_only_the_split(self, name: str) -> bool:
        return self.names_the_split(name) and not self._mentions(name)[0].series

    def _mentions(self, path: str) -> list[Mention]:
        """From the file's name up to the outermost folder."""
        if not self._word.search(path):
            return []
        mentions = []
        for name in reversed(path.split("/")):
            if splits := self._word.findall(name):
                stem = name.rpartition(".")[0] or name
                words = re.split(r"[\W_]+", SHARD_NUMBERS.sub("", self._word.sub("", stem)).lower())
                series = " ".join(word for word in words if word.isalpha() and word not in FILLERS)
                mentions.append(Mention(splits[-1].lower(), series))
        return mentions

    def finish(self) -> None:
        if self._wanted in (None, EVERY_SPLIT) or self._took_any:
            return
        splits = ", ".join(sorted({split for splits in self._splits_by_series.values() for split in splits}))
        cure = f"It has the splits {splits}: set `split` to one of them" if splits else "Drop `split`"
        raise UserError(f"No file of {self._place} has the split {self._wanted!r} in its name or folder. {cure}.")


def _decisive(mentions: list[Mention]) -> Mention:
    """A name that is only a split counts first, so that `test/night-train.txt` stays in the test set."""
    return next((mention for mention in mentions if not mention.series), mentions[0])


def _note(splits_by_series: dict[str, dict[str, str]], mention: Mention, path: str) -> dict[str, str]:
    """Add the mention to its series, and give all the splits of that series."""
    splits = splits_by_series.setdefault(mention.series, {})
    splits.setdefault(mention.split, path)
    return splits


def _mixes_train(splits: dict[str, str]) -> bool:
    return len(splits) > 1 and any(name.startswith("train") for name in splits)


def choose_split(data_set: str, splits: list[str], wanted: str | None) -> list[str]:
    """For a data set that lists its splits."""
    if wanted in splits or (wanted is None and len(splits) == 1):
        return [wanted or splits[0]]
    if wanted == EVERY_SPLIT:
        return splits
    raise UserError(f"{data_set} has the splits {', '.join(splits)}. Set the source's `split` to one of them.")
