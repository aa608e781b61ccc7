"""Keep Snakemake's own lines off the console. Its log file, under .snakemake/log, still gets them all."""

import logging
from collections.abc import Callable

SLURM_RUN_ID = "SLURM run ID: "
# What Snakemake says of every failed job, around the job's own explanation.
JOB_FAILURES = ("RuleException", "At least one job did not complete", "Exiting because a job", "--keep-incomplete")


class Console(logging.Filter):
    def __init__(self, is_verbose: bool, on_slurm_name: Callable[[str], None]) -> None:
        super().__init__()
        self._is_verbose, self._on_slurm_name = is_verbose, on_slurm_name
        self._has_started = False  # `--list` and the like answer through the log, and start no workflow
        self._held: list[logging.LogRecord] = []
        handlers = logging.getLogger("snakemake.logging").handlers
        self._handlers = [handler for handler in handlers if handler.name == "DefaultStreamHandler"]
        for handler in self._handlers:
            handler.addFilter(self)
        logging.getLogger("snakemake.logging").addFilter(self._listen)

    def _listen(self, record: logging.LogRecord) -> bool:
        if str(record.msg).startswith(SLURM_RUN_ID):
            self._on_slurm_name(str(record.msg).removeprefix(SLURM_RUN_ID))
        return True

    def filter(self, record: logging.LogRecord) -> bool:
        message, event = str(record.msg), getattr(record, "event", None)
        self._has_started |= event == "workflow_started"
        if self._is_verbose or not self._has_started:
            return True
        if event == "job_error":
            self._held.append(record)
            return False
        return record.levelno >= logging.WARNING and not any(words in message for words in JOB_FAILURES)

    def failed_jobs(self) -> list[str]:
        """Snakemake's account of each, for when a job left none: it was killed, or its rule is the user's."""
        return [handler.format(record) for record in self._held for handler in self._handlers]
