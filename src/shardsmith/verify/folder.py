"""Run every check on an output folder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa

from shardsmith.config.objective import Objective
from shardsmith.core.counts import Counts
from shardsmith.rows.builder import builder_for
from shardsmith.store.meta import META_FILE, Meta
from shardsmith.store.vocabulary import Vocabulary
from shardsmith.verify import REBUILD, REPUBLISH, Fault
from shardsmith.verify.accounts import check_accounts, compare_tallies
from shardsmith.verify.files import check_exports, check_listing, check_tokenizer
from shardsmith.verify.provenance import check_provenance
from shardsmith.verify.shards import check_bytes, check_rows
from shardsmith.verify.structure import Structure

MOST_THREADS = 8  # more would wait on the disk, or on each other


def find_faults(output: Path, meta: Meta) -> list[Fault]:
    problems = list(check_accounts(meta))
    tokenizer, tokenizer_faults = check_tokenizer(output, meta)
    structure = _structure(meta["config"], Vocabulary.load(tokenizer)) if tokenizer else None

    def check_shard(path: str) -> Counts | Fault:
        try:
            check_bytes(output / path, meta["shards"][path])
            return check_rows(output / path, meta["shards"][path], structure) if structure else {}
        except (ValueError, OSError) as error:
            return Fault(path, str(error), REBUILD)

    present = [path for path in meta["shards"] if (output / path).is_file()]
    with ThreadPoolExecutor(min(pa.cpu_count(), MOST_THREADS)) as pool:
        results = dict(zip(present, pool.map(check_shard, present), strict=True))
    problems += compare_tallies(meta, {path: tally for path, tally in results.items() if isinstance(tally, dict)})
    return [
        *check_listing(output, meta),
        *(fault for fault in results.values() if isinstance(fault, Fault)),
        *tokenizer_faults,
        *check_exports(output),
        *check_provenance(output, meta),
        *(Fault(META_FILE, problem, REPUBLISH) for problem in problems),
    ]


def _structure(config: dict[str, Any], vocabulary: Vocabulary) -> Structure:
    builder = builder_for(Objective(**config["objective"]), vocabulary)
    parsed = any(section.get("parse_special_tokens") for section in (config["tokenizer"], *config["sources"]))
    has_chat, has_fim = (any(source.get(key) for source in config["sources"]) for key in ("chat", "fim"))
    return Structure(builder, text_holds_special=parsed or has_fim, labelled=has_chat)
