"""Run the stages up to `partition`, and read each text's label."""

from shardsmith.core.texts import to_strings
from shardsmith.pipeline.stages import Partition
from shardsmith.store.labels import read_labels
from shardsmith.store.segments import read_texts
from support.building import build_here
from support.corpus import GPT2


def label_files(folder, sources, **options):
    options = {"chunk_mb": 0.01, "cache": str(folder / "cache"), "output": str(folder / "results"), **options}
    build = build_here("partition", sources=sources, tokenizer=GPT2, objective="tokens", **options)
    manifest, pairs = build[Partition].manifest, []
    for labelled in (labelled for source in manifest.sources.values() for labelled in source.chunks):
        codes, names = read_labels(build.cache, labelled)
        pairs += zip(to_strings(read_texts(build.cache, labelled.chunk)), (names[code] for code in codes), strict=True)
    return pairs, manifest.notes


def numbered(count):
    return [f"text {number}" for number in range(count)]
