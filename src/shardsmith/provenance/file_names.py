"""Find the input file that a user means, who may not spell its path as the config does."""

import difflib
import os
from collections.abc import Collection

from shardsmith.core.errors import UserError
from shardsmith.core.wording import printable

FILES_LISTED = 3
MOST_FILES_COMPARED = 5000  # in search of a near miss


def find_file(given: str, paths: Collection[str]) -> tuple[str, str]:
    """The one of `paths` that is or holds the file, and the file's name as origins spell it.

    A file may be given by any path that leads to it from here, or by the end of its path if no other has that end.
    """
    holders = [given, *(given[:place] for place in range(len(given) - 1, 0, -1) if given[place] == "/")]
    for holder in holders:
        if holder in paths:
            return holder, given
    for is_meant in (_is_same_place, _is_its_end):
        for holder in holders:
            matches = [path for path in paths if is_meant(holder, path)]
            if len(matches) > 1:
                raise UserError(f"{printable(given)} may mean {_listed(matches)}: give more of its path")
            if matches:
                return matches[0], matches[0] + given.removeprefix(holder)
    some = list(paths)[:MOST_FILES_COMPARED]
    nearest = difflib.get_close_matches(given, some, FILES_LISTED, cutoff=0)
    raise UserError(
        f"{printable(given)} is not among the sources' files, such as {_listed(nearest)}. "
        "They are in the meta file's `inputs`, beside benchmarks and code, which have no rows."
    )


def _is_same_place(given: str, path: str) -> bool:
    return os.path.abspath(given) == os.path.abspath(path)  # noqa: PTH100  # the files need not be there any more


def _is_its_end(given: str, path: str) -> bool:
    return path.endswith(f"/{os.path.normpath(given)}")


def _listed(paths: list[str]) -> str:
    return " or ".join(map(printable, paths[:FILES_LISTED])) + (" or others" if len(paths) > FILES_LISTED else "")
