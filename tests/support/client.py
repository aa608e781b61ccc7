"""What tests of the Hub ask of another process. It can import this module, and not the tests' own."""

import shardsmith
from shardsmith.core.texts import to_strings
from shardsmith.store.meta import read_meta
from shardsmith.store.segments import read_texts
from support.building import plan, run_stages


def read(source, tokenizer):
    """The source's texts, and how many tasks ran."""
    planned = plan(sources=[source], tokenizer=tokenizer, objective="tokens")
    built, ran = run_stages(planned, until="split_hub" if "split_hub" in planned.stages else "split")
    chunks = built.stages["split"].chunks()
    return [text for _, chunk in chunks for text in to_strings(read_texts(built.cache, chunk))], ran


def build(**config):
    built, ran = run_stages(plan(**config))
    return read_meta(built.output), ran


def first_row(folder):
    return shardsmith.load(folder)[0]["input_ids"].tolist()
