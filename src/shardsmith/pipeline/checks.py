"""Faults that can be found without reading the corpus, so that no job runs in vain."""

import sys
from itertools import islice

from shardsmith.config.model import Config
from shardsmith.export.check import check_can_write, check_end_of_text
from shardsmith.pipeline.build import Build
from shardsmith.report import REPORT_FILE
from shardsmith.report.card import CARD_FILE
from shardsmith.rows.check import check_objective
from shardsmith.store.publisher import refuse_foreign
from shardsmith.store.vocabulary import Vocabulary

TASKS_CHECKED = 50  # for each source: this runs on a login node, and each job checks its own files anyway


def check_before_jobs(build: Build, config: Config) -> None:
    objective = config.objective
    for key in sorted(objective.unread_keys() & objective.model_fields_set):
        print(f"shardsmith: note: objective.{key} has no effect on `{objective.name}`.", file=sys.stderr)
    refuse_foreign(build.output, [CARD_FILE, REPORT_FILE, "tokenizer/tokenizer.json"])
    for export in config.export:
        if not build.cache.manifest("export", build.export_keys[export.name]).exists():
            check_can_write(export, build.output)
    for keys in build.splits.values():
        to_do = (key for key in keys if not build.cache.manifest("split", key).exists())
        for key in islice(to_do, TASKS_CHECKED):
            from shardsmith.split.check import check_task  # loads the readers, which most reruns can do without

            check_task(build.cache.settings(key))
    if build.manifest("tokenizer").exists():
        check_tokenizer(build)


def check_tokenizer(build: Build) -> None:
    vocabulary = Vocabulary.load(build.tokenizer_folder)
    check_objective(build.config.objective, vocabulary)
    check_end_of_text(build.config.export, vocabulary)
