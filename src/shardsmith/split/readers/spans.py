"""Share a large file out among jobs, and put together what they report. Nothing heavy is imported."""

import sys
from collections.abc import Sequence
from itertools import pairwise

from shardsmith.config.formats import FORMATS
from shardsmith.core.errors import UserError
from shardsmith.split.formats import archive_of, compression_of, format_of
from shardsmith.split.readers.settings import Reading, Report, Span


def plan_spans(path: str, size: int, reading: Reading, span_bytes: int) -> list[Span]:
    """Spans that cover the file, or none if it is small or can only be read from its start."""
    format = reading.format or format_of(path)
    if not format or not FORMATS[format].has_spans or compression_of(path) or archive_of(path):
        return []
    count = round(size / span_bytes)
    if count < 2 or reading.encoding != "utf-8" or (format == "text" and reading.document == "file"):
        return []
    count += count % 2  # so that two cores end together
    bounds = [*(size * number // count for number in range(count)), sys.maxsize]
    return [Span(start, stop, 1 if start == 0 else None) for start, stop in pairwise(bounds)]


def joined(reports: Sequence[Report]) -> Report:
    """The report of a whole file from those of its spans, or the error that only the whole file shows."""
    found = list(dict.fromkeys(column for report in reports for column in report.found))
    for report in reports:
        for column, message in report.missing:
            if column not in found:
                raise UserError(message)
    columns = next((report.columns for report in reports if report.columns), [])
    return Report(found=found, columns=columns, empty_files=min(report.empty_files for report in reports))
