"""Which files or chunks share a submission to the cluster."""

import math
from collections.abc import Iterable
from pathlib import Path

# With the few single jobs, a run of 2,000 chunks from 2,000 files makes fewer than 100 submissions.
USUAL_COUNT = {"files": 30, "chunks": 60}
# A failed submission is redone whole, and its command line names each of its jobs.
LARGEST = 100


def deal(kind: str, outputs: Iterable[tuple[str, Path]], size: int | None = None) -> dict[str, str]:
    """Name a submission for each file or chunk, given its jobs' outputs. `size` is the user's choice, if any."""
    is_done: dict[str, bool] = {}
    for item, output in outputs:
        is_done[item] = is_done.get(item, True) and output.exists()
    names: dict[str, str] = {}
    # Those that are done run only if forced. They are dealt apart, so that the work that is left is spread evenly.
    for done in (False, True):
        items = [item for item in is_done if is_done[item] == done]
        count = math.ceil(len(items) / size) if size else max(USUAL_COUNT[kind], math.ceil(len(items) / LARGEST))
        names |= {item: f"{kind}{number % count}" for number, item in enumerate(items)}
    return names
