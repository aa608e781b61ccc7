"""The dataset card, whose header tells `datasets.load_dataset` which files make each split."""

from typing import Any

from shardsmith.partition.labels import PARTITIONS

CARD_FILE = "README.md"
SPLIT_NAMES = {"train": "train", "valid": "validation", "test": "test"}


def card(meta: dict[str, Any]) -> str:
    partitions = [name for name in PARTITIONS if meta.get(name)]
    lines = ["---", "configs:", "- config_name: default", "  data_files:"]
    for name in partitions:
        lines += [f"  - split: {SPLIT_NAMES[name]}", "    path:", *(f"    - {path}" for path in meta[name])]
    lines += [
        "---",
        "",
        f"# Token shards for the `{meta['config']['objective']['name']}` objective",
        "",
        "shardsmith writes this file anew on every run. `dataset_meta.json` describes the data set in full.",
        "",
        "| Split | Rows |",
        "|---|---|",
        *(f"| {SPLIT_NAMES[name]} | {meta[f'{name}_size']:,} |" for name in partitions),
    ]
    return "\n".join(lines) + "\n"
