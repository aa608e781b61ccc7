"""Find the input file that a user means, who may not spell its path as the config does."""

import difflib
import os
from collections.abc import Collection
from pathlib import PurePosixPath

from shardsmith.core.errors import UserError
from shardsmith.core.wording import printable

FILES_LISTED = 3
MOST_FILES_COMPARED = 5000  # in search of a near miss


def find_file(given: str, paths: Collection[str]) -> tuple[str, str]:
    """The one of `paths` that is or holds the file, and the file's name as origins spell it.

    A file may be given by any path that leads to it from here, or by the end of its path if no other has that end.
    """
    holders = [given, *map(str, PurePosixPath(given).parents[:-1])]
    for is_meant in (_is_same_name, _is_same_place, _is_its_end):
        for holder in holders:
            matches = [holder] if holder in paths else [path for path in paths if is_meant(holder, path)]
            if len(matches) > 1:
                raise UserError(f"{printable(given)} may mean {_listed(matches)}: give more of its path")
            if matches:
                inside = PurePosixPath(given).relative_to(holder).parts
                return matches[0], str(PurePosixPath(matches[0], *inside)) if inside else matches[0]
    some = list(paths)[:MOST_FILES_COMPARED]
    nearest = difflib.get_close_matches(given, some, FILES_LISTED, cutoff=0)
    raise UserError(
        f"{printable(given)} is not among the files that were read, such as {_listed(nearest)}. "
        "`inputs` in the meta file lists them all."
    )


def _is_same_name(given: str, path: str) -> bool:
    return given == path


def _is_same_place(given: str, path: str) -> bool:
    return os.path.abspath(given) == os.path.abspath(path)  # noqa: PTH100  # the files need not be there any more


def _is_its_end(given: str, path: str) -> bool:
    return path.endswith(f"/{os.path.normpath(given)}")


def _listed(paths: list[str]) -> str:
    return " or ".join(map(printable, paths[:FILES_LISTED])) + (" or others" if len(paths) > FILES_LISTED else "")
