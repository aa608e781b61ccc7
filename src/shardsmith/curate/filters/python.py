"""The user's own function, which can change a text or drop it."""

import sys
import traceback
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from shardsmith.config.curation import Filter
from shardsmith.core.cells import Cells
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.core.texts import from_bytes, to_strings
from shardsmith.curate.sieve import Sieve


def apply(sieve: Sieve, settings: Filter, columns: Mapping[str, Cells], place_of: Callable[[int], str]) -> None:
    """The function sees only the texts that are still kept. `place_of` names a row's record."""
    function = load_function(settings)
    cells = {name: columns[name].values() for name in settings.columns}
    texts = to_strings(sieve.texts)
    failing = np.zeros(len(texts), bool)
    edits: dict[int, bytes] = {}
    for row in sieve.rows.tolist():
        try:
            result = function(texts[row], **{name: values[row] for name, values in cells.items()})
            if not isinstance(result, str | None):
                raise TypeError(f"it returned {type(result).__name__}, not the text or None")
            if result is None or not result.strip():
                failing[row] = True
            elif result != texts[row]:
                edits[row] = result.encode()
        except (Exception, SystemExit) as error:
            raise UserError(
                f"{place_of(row)}: the filter {settings.python} failed: {_describe(error, settings.python_file)}. "
                "Mend the function, or have it return None to drop such records."
            ) from None
    if edits:
        sieve.edit(from_bytes([edits.get(row) or text.encode() for row, text in enumerate(texts)]))
    sieve.drop(f"python.{settings.python_function}", failing)


def load_function(settings: Filter) -> Callable[..., object]:
    function = getattr(_load_module(settings.python_file.resolve()), settings.python_function, None)
    if not callable(function):
        raise UserError(
            f"{settings.python_file} has no function `{settings.python_function}`: correct the `python` filter"
        )
    return function


@cache
def _load_module(file: Path) -> ModuleType:
    """Run the source itself. Python's cached bytecode can miss an edit that was made within a second of the last."""
    module = ModuleType(f"shardsmith_filter_{name_of_bytes(bytes(file))}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    sys.path.append(str(file.parent))  # as in a script, the files beside it can be imported
    try:
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        raise UserError(f"{file} cannot be loaded: {_describe(error, file)}. Mend it.") from None
    return module


def _describe(error: BaseException, file: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename) == file.resolve()]
    return f"{type(error).__name__}: {error}" + (f" ({file.name}, line {lines[-1]})" if lines else "")
