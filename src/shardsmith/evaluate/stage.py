"""The `evaluate` stage's task: compare tokenizers on documents that training never saw."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from shardsmith.evaluate.examples import side_by_side
from shardsmith.evaluate.scores import Contender, Score
from shardsmith.evaluate.unseen import seen_hashes, unseen_texts
from shardsmith.store.meta import Comparison, TokenizerScores
from shardsmith.store.tokenizers import EvaluationManifest
from shardsmith.tokenizer.training.documents import StoredSource
from shardsmith.tokenizer.training.sample import Portion


def evaluate(
    folders: Mapping[str, Path], sources: Mapping[str, StoredSource], trained_on: Iterable[Portion], count: int
) -> EvaluationManifest:
    """`folders` has each tokenizer by its label. Up to `count` documents are taken from each source."""
    contenders = {label: Contender(folder) for label, folder in folders.items()}
    seen = seen_hashes(trained_on)
    scores: dict[str, dict[str, Score]] = {}
    documents, notes, examples = 0, [], []
    for name, source in sources.items():
        if not (texts := unseen_texts(source, seen, count)):
            notes.append(f"{name} is not evaluated: it has no document that training did not see.")
            continue
        documents += len(texts)
        for label, contender in contenders.items():
            scores.setdefault(label, {})[name] = contender.score(texts)
        examples.append(side_by_side(name, texts, contenders))
    tokenizers = {label: _metrics(by_source) for label, by_source in scores.items()}
    return EvaluationManifest(Comparison(documents=documents, notes=notes, tokenizers=tokenizers), "".join(examples))


def _metrics(by_source: dict[str, Score]) -> TokenizerScores:
    return {
        "overall": sum(by_source.values(), Score()).metrics(),
        "sources": {name: score.metrics() for name, score in by_source.items()},
    }
