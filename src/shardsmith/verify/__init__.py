"""Check an output folder against its meta file, and its rows against their objective."""

from typing import NamedTuple

RERUN = "Run the workflow again to restore missing files."
REPUBLISH = "Rewrite the meta file with `snakemake --cores all --forcerun meta`."
RESTORE = "To restore a file of the tokenizer, delete it and run the workflow again."
REEXPORT = "Rewrite damaged exports with `snakemake --cores all --forcerun export`."
REBUILD = "Rebuild damaged shards with `snakemake --cores all --forcerun mask`."
RETRACE = "Delete the damaged files in provenance/, and run the workflow again."
MOVE_AWAY = "Move stray shards out of the folder, or a loader that lists it will train on them."


class Fault(NamedTuple):
    file: str  # relative to the output folder
    problem: str
    cure: str
