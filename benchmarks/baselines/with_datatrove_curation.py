"""The CPU seconds that datatrove takes on each CSV file, after a warm-up, as JSON on the last line.

with_datatrove_curation.py filters|decontamination|pipeline ITEMS_JSONL TOKENIZER_JSON WORK WARM_UP FILE...
"""

import csv
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.decont import NGramsDecontConfig, NGramsDecontFilter
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import CSVReader, JsonlReader
from datatrove.pipeline.tokens import DocumentTokenizer
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.text import ngrams, simplify_text
from with_datatrove_filters import fineweb_filters

csv.field_size_limit(sys.maxsize)


def decontaminator(items, folder):
    """Its own indexer needs lighteval, so the hashes are written here. Its words are split at spaces, to save time."""
    folder.mkdir(exist_ok=True)
    step = NGramsDecontFilter(str(folder), NGramsDecontConfig(n_grams=13))
    texts = (simplify_text(json.loads(line)["text"]) for line in Path(items).read_text().splitlines())
    hashes = {step.hash_func(" ".join(run)) for text in texts for run in ngrams(text.split(), 13)}
    np.array(list(hashes), "<u8").tofile(folder / "items.index.hashes")
    step.load_index_hashes()
    return step


def sift(steps, file):
    with file.open(newline="") as rows:
        for row in csv.DictReader(rows):
            document = Document(row["text"], "0")
            all(step.filter(document) is True for step in steps)


def pipeline(steps, tokenizer, work, file):
    """The CPU seconds of filtering, and those of all that follows."""
    out = tempfile.mkdtemp(dir=work)
    reader, writer = CSVReader(str(file.parent), glob_pattern=file.name), JsonlWriter(f"{out}/kept", compression=None)
    filtering = cpu_seconds(LocalPipelineExecutor([reader, *steps, writer], logging_dir=f"{out}/logs").run)
    return np.array(
        [filtering, cpu_seconds(dedup_and_tokenize, tokenizer, out) if any(Path(out).glob("kept/*")) else 0]
    )


def dedup_and_tokenize(tokenizer, out):
    kept, config = partial(JsonlReader, f"{out}/kept"), minhash.MinhashConfig()
    stages = [
        (1, kept(), minhash.MinhashDedupSignature(f"{out}/signatures", config)),
        (config.num_buckets, minhash.MinhashDedupBuckets(f"{out}/signatures", f"{out}/buckets", config=config)),
        (1, minhash.MinhashDedupCluster(f"{out}/buckets", f"{out}/copies", config)),
        (
            1,
            kept(),
            minhash.MinhashDedupFilter(f"{out}/copies"),
            DocumentTokenizer(f"{out}/ids", tokenizer, eos_token="<|endoftext|>"),
        ),
    ]
    for number, (tasks, *own_steps) in enumerate(stages):
        LocalPipelineExecutor(own_steps, tasks=tasks, workers=1, logging_dir=f"{out}/logs{number}").run()


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


if __name__ == "__main__":
    mode, items, tokenizer, folder, warm_up, *files = sys.argv[1:]
    steps = [] if mode == "decontamination" else list(fineweb_filters().values())
    if mode != "filters":
        steps.append(decontaminator(items, Path(folder, "index")))
    timed = partial(pipeline, steps, tokenizer, folder) if mode == "pipeline" else partial(cpu_seconds, sift, steps)
    timed(Path(warm_up))
    # What a run costs however little it reads must not be scaled up with the sample.
    fixed = timed(Path(warm_up))
    print(json.dumps([np.maximum(timed(Path(file)) - fixed, 0).sum() for file in files]))
