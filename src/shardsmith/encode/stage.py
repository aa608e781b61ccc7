"""The `tokenize` job."""

from shardsmith.encode.encoder import Encoder
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import read_text
from shardsmith.store.ids import write_ids


def run(cache: Cache, threads: int, key: str, chunk: str) -> None:
    settings = cache.settings(key)
    folder = cache.tokenizer(settings["tokenizer"])
    encoder = Encoder(folder, settings["engine"], settings["parse_special_tokens"], threads)
    ids = encoder.encode(read_text(cache.text(chunk)))
    write_ids(cache.ids(key, chunk), ids, dict(encoder.documents))
