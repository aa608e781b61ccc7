"""What every Snakemake job runs: python -m shardsmith.pipeline.job RUN STAGE NUMBER THREADS"""

import errno
import gc
import os
import resource
import sys
import time
import traceback
from pathlib import Path

from shardsmith.core.errors import ERROR_PREFIX, UserError
from shardsmith.pipeline.worker import Worker
from shardsmith.store.cache import mark_as_ours
from shardsmith.store.runs import RunFolder

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def main(run_name: str, stage: str, number: int, threads: int) -> int:
    # Libraries read these as they load, which the stage makes them do later.
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))
    gc.set_threshold(1_000_000)  # imports and vocabularies make many objects and no garbage
    if stage in ("tokenizer", "baseline"):
        # Where it is installed, `transformers` would spend half of this job importing it.
        sys.modules["torch"] = None  # type: ignore[assignment]
    run, start = RunFolder(run_name), time.perf_counter()
    console = os.fdopen(os.dup(sys.stderr.fileno()), "w")
    log = None
    try:
        run.error_file(stage, number).unlink(missing_ok=True)
        worker = Worker(run, stage, number, threads)
        log = worker.build.cache.logs / run.name / f"{stage}-{number}.log"
        mark_as_ours(log.parent)
        with log.open("a") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())
        worker.work()
        run.receipt(stage, number).touch()
    except Exception as error:
        if not run.path.exists():  # its Snakemake was killed, and a later run has taken over
            return 1
        message = ERROR_PREFIX + _explain(error, stage, log)
        try:
            run.error_file(stage, number).write_text(message, errors="backslashreplace")
            print(message if isinstance(error, UserError | OSError) else traceback.format_exc(), flush=True)
        except OSError:  # a full disk takes no more
            print(message, file=console, flush=True)
        return 1
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"{stage}: {time.perf_counter() - start:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of CPU, "
        f"{_peak_kb(usage) / 1024:.0f} MB",
        flush=True,
    )
    return 0


def _peak_kb(usage: resource.struct_rusage) -> int:
    # On Linux, `ru_maxrss` starts at the size of the Snakemake process that forked this one.
    status = Path("/proc/self/status")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) if status.exists() else usage.ru_maxrss // 1024


def _explain(error: Exception, stage: str, log: Path | None) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error}). Free some space, for instance with `shardsmith clean`, and run again"
    if isinstance(error, MemoryError):
        return f"a `{stage}` job ran out of memory: run again with fewer cores, or lower `chunk_mb`"
    if isinstance(error, UserError | OSError):
        return str(error)
    return f"a `{stage}` job met a fault in shardsmith itself ({error!r}). The details are in {log}"


if __name__ == "__main__":
    status = main(sys.argv[1], sys.argv[2], int(sys.argv[3]), max(1, int(sys.argv[4])))
    os._exit(status)  # every file is closed, and freeing objects one by one would add a tenth to a short job
