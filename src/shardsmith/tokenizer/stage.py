"""The `tokenizer` job."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.fingerprints import checksum, name_of
from shardsmith.encode.encoder import Encoder
from shardsmith.store.cache import Cache
from shardsmith.store.files import write_json, write_text, writing
from shardsmith.tokenizer.hub import cached_commit
from shardsmith.tokenizer.loading import load_tokenizer
from shardsmith.tokenizer.saving import save_tokenizer


def run(cache: Cache, threads: int, key: str) -> None:
    frozen = cache.settings(key)
    extra_files: dict[str, str] = {}
    provenance: dict[str, Any]
    if "train" in frozen:
        from shardsmith.tokenizer.training import train

        tokenizer, extra_files, training = train(cache, threads, frozen)
        provenance = {"name": None, "commit": None, "training": training}
    else:
        settings = Tokenizer(**{field: frozen[field] for field in Tokenizer.model_fields if field in frozen})
        tokenizer = load_tokenizer(settings)
        provenance = {"name": settings.name, "commit": cached_commit(settings)}
    folder = _store(cache, tokenizer, extra_files)
    encoder = Encoder(folder)
    if encoder.refusal:
        print(f"No fast engine takes this tokenizer: {encoder.refusal}.")
    write_json(
        cache.manifest("tokenizer", key),
        {"hash": folder.name, **provenance, "engine": encoder.engine, "files": cache.relative(*_files(folder))},
    )


def _store(cache: Cache, tokenizer: Any, extra_files: dict[str, str]) -> Path:
    """Save the tokenizer in a folder named after its content."""
    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        save_tokenizer(tokenizer, draft)
        for name, text in extra_files.items():
            write_text(draft / name, text)
        files = {file.relative_to(draft).as_posix(): file for file in _files(draft)}
        folder = cache.tokenizer(name_of({name: checksum(file) for name, file in files.items()}))
        # File by file, so that a folder that has lost one is made whole again.
        for name, file in files.items():
            with writing(folder / name) as scratch:
                shutil.copyfile(file, scratch)
    return folder


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())
