"""What every Snakemake job runs: python -m shardsmith.pipeline.job LOG CACHE THREADS STAGE KEY [ARGUMENT...]"""

import errno
import gc
import os
import resource
import sys
import time
from importlib import import_module
from pathlib import Path

from shardsmith.core.errors import ERROR_PREFIX, UserError
from shardsmith.store.cache import Cache

PACKAGES = {"tokenize": "encode", "mask": "rows"}  # every other stage's package has the stage's name
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def main(log: str, cache: str, threads: str, stage: str, *arguments: str) -> int:
    # Libraries read these as they load, so the stage is imported afterwards.
    os.environ.update(dict.fromkeys(THREAD_LIMITS, threads))
    gc.set_threshold(1_000_000)  # imports and vocabularies make many objects and no garbage
    if stage == "tokenizer":
        # Where it is installed, `transformers` would spend half of this job importing it.
        sys.modules["torch"] = None  # type: ignore[assignment]
    console = os.fdopen(os.dup(sys.stderr.fileno()), "w")
    start = time.perf_counter()
    try:
        with Path(log).open("w") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())
        module = import_module(f"shardsmith.{PACKAGES.get(stage, stage)}.stage")
        module.run(Cache(Path(cache)), int(threads), *arguments)
    except (UserError, OSError) as error:
        # The console first: on a full disk, the log takes no more.
        for stream in (console, sys.stderr):
            print(ERROR_PREFIX + _explain(error), file=stream, flush=True)
        return 1
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"{stage}: {time.perf_counter() - start:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of CPU, "
        f"{_peak_kb(usage) / 1024:.0f} MB"
    )
    return 0


def _peak_kb(usage: resource.struct_rusage) -> int:
    # On Linux, `ru_maxrss` starts at the size of the Snakemake process that forked this one.
    status = Path("/proc/self/status")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) if status.exists() else usage.ru_maxrss // 1024


def _explain(error: UserError | OSError) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error}). Free some space, for instance with `shardsmith clean`, and run again"
    return str(error)


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    sys.stdout.flush()
    os._exit(status)  # every file is closed, and freeing objects one by one would add a tenth to a short job
