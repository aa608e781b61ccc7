"""A quick look at a stream's files before any job runs, so that a wrong column or dialect costs no wait."""

from contextlib import closing

from shardsmith.split.readers import read_file
from shardsmith.split.streams import Stream

FILES_CHECKED = 10


def check_stream(stream: Stream) -> None:
    """Read the first block of the first few files, exactly as the job will."""
    if stream.limit:  # the job is as quick, and a fault past the limit is none
        return
    for path in stream.paths[:FILES_CHECKED]:
        with closing(read_file(path, stream.reading, skip=lambda path, line, cause: None)) as batches:
            next(batches, None)
