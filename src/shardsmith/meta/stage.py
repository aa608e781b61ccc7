"""The `meta` job: publish the build's shards, tokenizer, report, card and meta file."""

import shutil
from pathlib import Path

from shardsmith.export.folder import discard_stale_exports
from shardsmith.meta.description import describe
from shardsmith.pipeline.build import Build
from shardsmith.report import REPORT_FILE
from shardsmith.report.card import CARD_FILE, card
from shardsmith.report.page import render_report
from shardsmith.store import publisher as publication
from shardsmith.store.cache import Cache
from shardsmith.store.files import read_json, write_json, write_text, writing
from shardsmith.store.locks import lock
from shardsmith.store.meta import META_FILE

BAD_ROWS_FILE = "bad_rows.jsonl"
EXAMPLES_FILE = "tokenizer_examples.txt"


def run(cache: Cache, threads: int, key: str) -> None:
    build = Build(cache, key)
    output = build.output
    meta, shards = describe(build)
    # Files named after their content go in while the old data set is still the published one; the others go in last.
    named_by_content = _tokenizer_files(build, meta["tokenizer"]["path"])
    named_by_role = _tokenizer_files(build, "tokenizer")
    if build.settings["evaluate"]:
        named_by_role[EXAMPLES_FILE] = cache.root / read_json(build.manifest("evaluate"))["files"][0]
    bad_rows = [path for path in map(cache.bad_rows, build.split_keys) if path.exists()]
    written_here = [CARD_FILE, REPORT_FILE, META_FILE, *([BAD_ROWS_FILE] if bad_rows else [])]
    meta["files"] = [*shards, *named_by_content, *named_by_role, *written_here]

    # A killed run's `meta` job may still be at work.
    with lock(cache.root / "meta" / "publishing.lock"):
        publication.begin(output, meta["files"])
        for path, cached in shards.items():
            publication.link(cached, output / path, meta["shards"][path]["checksum"])
        for path, cached in (named_by_content | named_by_role).items():
            publication.copy(cached, output / path)
        if bad_rows:
            _concatenate(bad_rows, output / BAD_ROWS_FILE)
        write_text(output / REPORT_FILE, render_report(output, meta))
        write_text(output / CARD_FILE, card(meta))
        write_json(output / META_FILE, meta)
        publication.finish(output, meta["files"])
        discard_stale_exports(cache, output, build.export_keys, meta)
    write_json(build.receipt, {"files": []})


def _tokenizer_files(build: Build, under: str) -> dict[str, Path]:
    folder = build.tokenizer_folder
    return {f"{under}/{path.relative_to(folder)}": path for path in sorted(folder.rglob("*")) if path.is_file()}


def _concatenate(parts: list[Path], target: Path) -> None:
    with writing(target) as scratch, scratch.open("wb") as whole:
        for part in parts:
            with part.open("rb") as file:
                shutil.copyfileobj(file, whole)
