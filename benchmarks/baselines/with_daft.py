"""The CPU seconds of daft's quickest MinHash on each CSV file, as a last line of JSON: with_daft.py FILE..."""

import csv
import json
import os
import sys
import time
from pathlib import Path

os.environ["DO_NOT_TRACK"] = "1"  # it would report its import to its makers

import daft

csv.field_size_limit(sys.maxsize)


def cpu_seconds(frame):
    start = time.process_time()
    frame.select(daft.functions.minhash(frame["text"], num_hashes=128, ngram_size=5, hash_function="xxhash")).collect()
    return time.process_time() - start


def best_of_three(file):
    with Path(file).open(newline="") as rows:
        frame = daft.from_pydict({"text": [row["text"] for row in csv.DictReader(rows)]}).collect()
    return min(cpu_seconds(frame) for _ in range(3))


if __name__ == "__main__":
    print(json.dumps([best_of_three(file) for file in sys.argv[1:]]))
