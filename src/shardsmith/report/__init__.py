"""Show people a data set: the HTML report, and the parts that it shares with `inspect` and the end of a run."""

REPORT_FILE = "report.html"
