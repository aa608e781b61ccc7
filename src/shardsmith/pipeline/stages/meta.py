"""`meta`: publish the shards, the tokenizer, the card, the report and the meta file."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import msgspec

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum
from shardsmith.pipeline.stage import Resources, Stage, Task, minutes
from shardsmith.pipeline.stages.evaluate import Evaluate
from shardsmith.pipeline.stages.mask import Mask
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.pipeline.stages.split import Split
from shardsmith.pipeline.stages.tokenizer import PrepareTokenizer
from shardsmith.report import REPORT_FILE
from shardsmith.report.card import CARD_FILE, card
from shardsmith.store.cache import key_of
from shardsmith.store.chunks import read_bad_rows
from shardsmith.store.damage import Damaged
from shardsmith.store.evidence import MATCHES_FILE
from shardsmith.store.files import files_under, write_json, write_text
from shardsmith.store.ledger import DATA, read_ledger, refuse_edited, refuse_foreign, require_writable
from shardsmith.store.locks import lock
from shardsmith.store.manifests import write_manifest
from shardsmith.store.meta import META_FILE, Meta, NewerFormat, read_meta
from shardsmith.store.plans import Publication
from shardsmith.store.publisher import Publisher, is_unfinished
from shardsmith.store.tokenizers import StoredTokenizer, store_tokenizer

if TYPE_CHECKING:
    from shardsmith.config.model import Config

BAD_ROWS_FILE = "bad_rows.jsonl"
EXAMPLES_FILE = "tokenizer_examples.txt"
REBUILD_FILE = "rebuild.yaml"


class PublishSettings(msgspec.Struct, frozen=True):
    """The stage takes the whole config, which the meta file holds."""

    chat_template: str | None
    code_files: list[str]  # the Python filters and the chat template, which count among the inputs
    dedups: bool


class Publish(Stage[PublishSettings, Task]):
    name, version = "meta", 1
    libraries = ("shardsmith", "snakemake")
    settings_type = PublishSettings

    @classmethod
    def freeze(cls, config: Config) -> PublishSettings:
        code = [entry.python_file for source in config.sources for entry in config.filters_of(source) if entry.python]
        code += [Path(config.tokenizer.chat_template).expanduser()] if config.tokenizer.chat_template else []
        return PublishSettings(
            config.tokenizer.read_chat_template(), list(dict.fromkeys(map(str, code))), bool(config.dedup)
        )

    def needs(self) -> Sequence[str]:
        return Mask.name, Evaluate.name

    @cached_property
    def key(self) -> str:
        plan = self.build.plan
        evaluated = self.build[Evaluate].place if Evaluate in self.build else None
        masked = [task.place for task in self.build[Mask].tasks()]
        versions = {name: stage.code for name, stage in self.build.stages.items()}
        return key_of(
            plan.config,
            self.settings,
            versions,
            self.build[Partition].place,
            self.build[PrepareTokenizer].manifest,
            masked,
            evaluated,
        )

    def tasks(self) -> list[Task]:
        return [Task(f"meta/{self.key}", self.build.text_bytes)]

    def is_done(self, task: Task) -> bool:
        """An edit of the card or the tokenizer is the user's affair until the data set changes."""
        output = self.build.output
        if self.name in self.build.plan.forced or not self.cache.path(f"{task.place}.json").exists():
            return False
        ledger = read_ledger(output)
        edition = ledger.editions.get(DATA)
        if edition is None or edition.key != self.key or ledger.leftovers or is_unfinished(output):
            return False
        return all(
            (output / file).exists() if entry.is_editable else entry.is_untouched(output / file)
            for file, entry in edition.files.items()
        )

    def check(self) -> None:
        output = self.build.output
        require_writable(output)
        try:
            read_meta(output)
        except NewerFormat:
            raise
        except UserError:
            pass  # there is none yet, or the run will rewrite it
        ledger = read_ledger(output)
        refuse_foreign(output, ledger, [CARD_FILE, REPORT_FILE, REBUILD_FILE, "tokenizer/tokenizer.json"])
        refuse_edited(output, ledger)

    def lock(self) -> BinaryIO:
        """Take it to change the output folder: exports run side by side, and a killed run's job may be at work."""
        return lock(self.cache.path("publishing.lock"))

    def run(self, task: Task, threads: int) -> None:
        from shardsmith.pipeline.description import describe
        from shardsmith.pipeline.stages.export import outdated_exports

        meta, by_content = describe(self.build, self.key, self._tokenizer, self.settings.code_files)
        publisher = Publisher(self.build.output, DATA)
        with self.lock():
            publisher.add(by_content, _require_sound)
            draft, _ = publisher.start_draft()
            self._write_draft(draft, meta)
            by_role = files_under(draft)
            meta["files"] = [*by_content, *by_role, META_FILE]
            meta["checksums"] = {file: by_content[file][1] for file in by_content if file not in meta["shards"]}
            meta["checksums"] |= {file: checksum(draft / file) for file in by_role}
            write_json(draft / META_FILE, meta)
            publisher.commit(self.key, editable=by_role, dropped=outdated_exports(self.build, meta))
            publisher.discard_all_drafts()
        # `clean` keeps these files for as long as the output folder holds this data set.
        record = f"{task.place}.json"
        files = [record, *(str(path.relative_to(self.cache.store)) for path in self.build.files())]
        publication = Publication(str(self.build.output.resolve()), self.build.forcing(()).plan, files)
        write_manifest(self.cache.path(record), publication)

    @cached_property
    def _tokenizer(self) -> StoredTokenizer:
        """With the user's chat template. It is put in only here, so that an edit of it leaves plain sources alone."""
        stored, folder = self.build[PrepareTokenizer].manifest, self.build[PrepareTokenizer].folder
        if self.settings.chat_template is None:
            return stored
        with tempfile.TemporaryDirectory() as draft:
            shutil.copytree(
                folder, draft, ignore=shutil.ignore_patterns("additional_chat_templates"), dirs_exist_ok=True
            )
            write_text(Path(draft, "chat_template.jinja"), self.settings.chat_template)
            new = store_tokenizer(self.cache, f"meta/{self.key}", Path(draft), stored.name)
        return msgspec.structs.replace(stored, hash=new.hash, folder=new.folder, checksums=new.checksums)

    def _write_draft(self, draft: Path, meta: Meta) -> None:
        """The files that keep their names from one data set to the next."""
        from shardsmith.pipeline.provenance import rebuilding_config
        from shardsmith.report.page import render_report

        for name in self._tokenizer.checksums:
            (draft / "tokenizer" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.cache.path(self._tokenizer.folder) / name, draft / "tokenizer" / name)
        if Evaluate in self.build:
            write_text(draft / EXAMPLES_FILE, self.build[Evaluate].manifest.examples)
        if "bad_row" in meta["total"]["dropped"]:
            with (draft / BAD_ROWS_FILE).open("w", encoding="utf-8") as file:
                unread = (read_bad_rows(self.cache, stored.manifest()) for stored in self.build[Split].streams)
                for rows in (*unread, self.build[Mask].bad_rows()):
                    file.writelines(json.dumps(msgspec.structs.asdict(row)) + "\n" for row in rows)
        write_text(draft / REBUILD_FILE, rebuilding_config(meta))
        evidence = self.build[Partition].manifest.evidence
        if evidence and (self.settings.dedups or evidence.benchmarks):
            _require_sound(self.cache.path(evidence.listing), evidence.listing_checksum)
            shutil.copyfile(self.cache.path(evidence.listing), draft / MATCHES_FILE)
        write_text(draft / REPORT_FILE, render_report(self.build.output, meta, evidence))
        write_text(draft / CARD_FILE, card(meta))

    def resources(self, text_bytes: int) -> Resources:
        return Resources(800, minutes(text_bytes, 3000))

    def runs_on_login_node(self) -> bool:
        """Linking is light work. Copying to another file system is not."""
        return _device_of(self.build.output) == _device_of(self.cache.root)


def _require_sound(cached: Path, expected: str) -> None:
    if not cached.is_file() or checksum(cached) != expected:
        raise Damaged(cached)


def _device_of(folder: Path) -> int:
    return next(path for path in (folder, *folder.resolve().parents) if path.exists()).stat().st_dev
