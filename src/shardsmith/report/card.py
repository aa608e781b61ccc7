"""The dataset card, whose header tells `datasets.load_dataset` which files make each split."""

from shardsmith.core.labels import SPLIT_NAMES
from shardsmith.store.meta import Meta, partitions_of, shards_of, size_of

CARD_FILE = "README.md"


def card(meta: Meta) -> str:
    partitions = partitions_of(meta)
    lines = ["---", "configs:", "- config_name: default", "  data_files:"]
    for name in partitions:
        lines += [f"  - split: {SPLIT_NAMES[name]}", "    path:", *(f"    - {path}" for path in shards_of(meta, name))]
    lines += [
        "---",
        "",
        f"# Token shards for the `{meta['config']['objective']['name']}` objective",
        "",
        "shardsmith wrote this card. `dataset_meta.json` describes the data set in full.",
        "",
        "| Split | Rows |",
        "|---|---|",
        *(f"| {SPLIT_NAMES[name]} | {size_of(meta, name):,} |" for name in partitions),
    ]
    return "\n".join(lines) + "\n"
