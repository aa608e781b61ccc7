"""The `evaluate` job."""

from pathlib import Path
from typing import Any

from shardsmith.config.training import Evaluation
from shardsmith.evaluate.examples import side_by_side
from shardsmith.evaluate.scores import Contender, Score
from shardsmith.evaluate.unseen import seen_hashes, unseen_texts
from shardsmith.store.cache import Cache
from shardsmith.store.files import read_json, write_json, writing
from shardsmith.tokenizer.training.documents import stored_sources


def run(cache: Cache, threads: int, key: str) -> None:
    settings = cache.settings(key)
    count = Evaluation.model_validate(settings["evaluation"]).documents
    contenders = {label: Contender(folder) for label, folder in _folders(cache, settings).items()}
    seen = seen_hashes(cache, cache.settings(settings["tokenizer"]))
    sources = stored_sources(cache, read_json(cache.manifest("partition", settings["partition"])))

    scores: dict[str, dict[str, Score]] = {}
    documents, notes = 0, []
    manifest = cache.manifest("evaluate", key)
    examples = manifest.with_suffix(".examples.txt")
    with writing(examples) as scratch, scratch.open("w", encoding="utf-8") as file:
        for name, source in sources.items():
            if not (texts := unseen_texts(source, seen, count)):
                notes.append(f"{name} is not evaluated: it has no document that training did not see.")
                continue
            documents += len(texts)
            for label, contender in contenders.items():
                scores.setdefault(label, {})[name] = contender.score(texts)
            file.write(side_by_side(name, texts, contenders))

    tokenizers = {label: _metrics(by_source) for label, by_source in scores.items()}
    results = {"documents": documents, "notes": notes, "tokenizers": tokenizers}
    write_json(manifest, {"results": results, "files": cache.relative(examples)})


def _folders(cache: Cache, settings: dict[str, Any]) -> dict[str, Path]:
    """Each tokenizer's folder by its label, the data set's own first."""
    own = read_json(cache.manifest("tokenizer", settings["tokenizer"]))
    baselines = {name: read_json(cache.manifest("tokenizer", key)) for name, key in settings["baselines"].items()}
    label = own["name"] or "trained"
    manifests = {f"{label} (in use)" if label in baselines else label: own, **baselines}
    return {label: cache.tokenizer(manifest["hash"]) for label, manifest in manifests.items()}


def _metrics(by_source: dict[str, Score]) -> dict[str, Any]:
    return {
        "overall": sum(by_source.values(), Score()).metrics(),
        "sources": {name: score.metrics() for name, score in by_source.items()},
    }
