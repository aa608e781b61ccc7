"""The few lines that end a run."""

from pathlib import Path
from typing import Any

from shardsmith.partition.labels import PARTITIONS


def summary(meta: dict[str, Any], output: Path) -> str:
    total = meta["total"]
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in total["dropped"].items())
    truncated = total["tokens_dropped"].get("truncated")
    lines = {
        "records": f"{total['read']:,} read, {total['kept']:,} kept",
        "dropped": dropped or "none",
        "tokens": f"{total['tokens']['kept']:,} kept" + (f", {truncated:,} truncated" if truncated else ""),
    }
    for name in PARTITIONS:
        if shards := len(meta.get(name, ())):
            lines[name] = f"{meta[f'{name}_size']:,} rows in {shards:,} shard{'s' * (shards > 1)}"
    lines["output"] = str(output)
    return "\n".join([*(f"{name:<8} {text}" for name, text in lines.items()), *meta["notes"]])
