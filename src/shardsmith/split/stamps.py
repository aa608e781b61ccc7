"""How a change to an input file is noticed without reading it."""

import os
from typing import Any


def stamp(path: str, status: os.stat_result) -> dict[str, Any]:
    return {"path": path, "size": status.st_size, "mtime": status.st_mtime_ns, "ctime": status.st_ctime_ns}
