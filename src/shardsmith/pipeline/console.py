"""Keep Snakemake's own lines off the console. Its log file, under .snakemake/log, still gets them all."""

import logging

SLURM_RUN_ID = "SLURM run ID: "
INTERRUPTIONS = ("Terminating processes on user request", "Will exit after finishing")  # at SIGINT and SIGTERM
NO_JOBS = "Nothing to be done"  # no hook runs then, so we say nothing ourselves
# What Snakemake says of every failed job, around the job's own explanation.
JOB_FAILURES = ("RuleException", "At least one job did not complete", "Exiting because a job", "--keep-incomplete")


class Console(logging.Filter):
    def __init__(self, is_verbose: bool) -> None:
        super().__init__()
        self._is_verbose = is_verbose
        self.is_our_run = False  # it is not if the target is a rule of the user's that needs none of ours
        self.was_interrupted = False
        self.slurm_name: str | None = None  # that the executor gives to this run's submissions
        self._has_started = False  # `--list` and the like answer through the log, and start no workflow
        self._held: list[logging.LogRecord] = []
        handlers = logging.getLogger("snakemake.logging").handlers
        self._handlers = [handler for handler in handlers if handler.name == "DefaultStreamHandler"]
        for handler in self._handlers:
            handler.addFilter(self)
        logging.getLogger("snakemake.logging").addFilter(self._listen)

    def _listen(self, record: logging.LogRecord) -> bool:
        message = str(record.msg)
        if message.startswith(SLURM_RUN_ID):
            self.slurm_name = message.removeprefix(SLURM_RUN_ID)
        self.was_interrupted |= message.startswith(INTERRUPTIONS)
        return True

    def filter(self, record: logging.LogRecord) -> bool:
        message, event = str(record.msg), getattr(record, "event", None)
        self._has_started |= event == "workflow_started"
        self._is_verbose |= event == "run_info" and not self.is_our_run  # the list of jobs, which follows planning
        if self._is_verbose or not self._has_started or message.startswith(NO_JOBS):
            return True
        if event == "job_error":
            self._held.append(record)
            return False
        return record.levelno >= logging.WARNING and not any(words in message for words in JOB_FAILURES)

    def failed_jobs(self) -> list[str]:
        """Snakemake's account of each, for when a job left none: it was killed, or its rule is the user's."""
        return [handler.format(record) for record in self._held for handler in self._handlers]
