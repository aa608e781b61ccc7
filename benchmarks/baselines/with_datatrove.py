"""Tokenize a folder of CSV files with datatrove, a process for each: with_datatrove.py FOLDER TOKENIZER_JSON EOS OUT"""

import csv
import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import CSVReader
from datatrove.pipeline.tokens import DocumentTokenizer

csv.field_size_limit(sys.maxsize)

if __name__ == "__main__":
    folder, tokenizer, eos, out = sys.argv[1:]
    # On big.csv, its default of 10,000 documents a batch takes over 20 GB of memory.
    tokenize = DocumentTokenizer(f"{out}/ids", tokenizer, eos_token=eos, batch_size=1000)
    LocalPipelineExecutor([CSVReader(folder), tokenize], tasks=2, workers=2, logging_dir=f"{out}/logs").run()
