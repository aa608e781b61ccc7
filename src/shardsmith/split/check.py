"""A quick look at a source's files before any job runs, so that a wrong column or dialect costs no wait."""

from collections.abc import Iterable
from itertools import islice

from shardsmith.split.readers import check_file
from shardsmith.split.readers.opening import opener_for
from shardsmith.split.streams import Stream

# This runs on a login node, and each job checks its own files anyway.
STREAMS_CHECKED = 50
FILES_CHECKED = 10  # of each


def check_streams(streams: Iterable[Stream]) -> None:
    """Read the first block of the first few files. Of objects, each of which costs a download, one will do."""
    for stream in islice(streams, STREAMS_CHECKED):
        if stream.limit:  # the job is as quick, and a fault past the limit is none
            continue
        if stream.is_remote:
            if (first := stream.files[0]).get("has_ranges", True):
                check_file(first["path"], stream.reading, opener_for([first], stream.reading.revision))
            return
        for path in stream.paths[:FILES_CHECKED]:
            check_file(path, stream.reading)
