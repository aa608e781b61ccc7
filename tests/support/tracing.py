"""Inputs whose every record is known, and can be told from any of its tokens."""

import itertools
import json
import zipfile
from dataclasses import dataclass

import pyarrow as pa

from support.splitting import COMPRESSORS, csv_bytes, table_bytes

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "</s>", *(f"<extra_id_{number}>" for number in range(100))]
WORDS = 3000
FORMATS = ["csv", "jsonl", "jsonl.gz", "json", "parquet", "arrow", "txt", "zip"]

CHAT_TEMPLATE = (
    "{% for m in messages %}{% if m.content == 'no' %}{{ raise_exception('no') }}{% endif %}[CLS]"
    "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}[SEP]{% endgeneration %}"
    "{% else %}{{ m.content }}[SEP]{% endif %}{% endfor %}"
)


@dataclass(frozen=True)
class Record:
    file: str
    line: int
    position: int | None
    id: object
    text: str | None  # None in a bad row


def write_vocabulary(folder):
    """Word `w7` is a single token. Returns the config's `tokenizer`."""
    path = folder / "vocab.txt"
    path.write_text("\n".join([*SPECIAL, *(f"w{number}" for number in range(WORDS))]) + "\n")
    return {"name": str(path), "special_tokens": {"eos": "</s>"}, "engine": "tokenizers"}


def words_in(ids):
    return [f"w{token - len(SPECIAL)}" for token in ids if token >= len(SPECIAL)]


def random_texts(rng, count, numbers):
    """Each repeats a word of its own. Some are empty, unknown, copies of another, or take two lines."""
    texts = []
    for number in itertools.islice(numbers, count):
        own = rng.choice(" \n").join([f"w{number}"] * rng.choice([1, 2, 3, 5, 9, 40]))
        texts.append(rng.choices([own, "", "zzz", rng.choice(texts or [own])], [12, 1, 1, 1])[0])
    return texts


def write_records(path, texts):
    """Write the texts in the format of the path's ending, with an id each where it has columns. None is a bad row."""
    name, ending = str(path), path.name.partition(".")[2]
    path.parent.mkdir(parents=True, exist_ok=True)
    if ending == "zip":
        members = {
            "a/one.csv": _laid_out(f"{name}/a/one.csv", "csv", texts[::2]),
            "two.jsonl": _laid_out(f"{name}/two.jsonl", "jsonl", texts[1::2]),
        }
        with zipfile.ZipFile(path, "w") as archive:
            for member, (data, _) in members.items():
                archive.writestr(member, data)
        return [record for _, records in members.values() for record in records]
    format, dot, compression = ending.partition(".")
    data, records = _laid_out(name, format, texts)
    path.write_bytes(COMPRESSORS[dot + compression](data))
    return records


def write_talks(path, texts):
    """A conversation for each text, in which it is both question and answer. `CHAT_TEMPLATE` rejects one for None."""
    turns = ([{"role": role, "content": text or "no"} for role in ("user", "assistant")] for text in texts)
    path.write_text("".join(json.dumps({"key": key, "messages": talk}) + "\n" for key, talk in enumerate(turns)))
    return [Record(str(path), key + 1, None, key, text) for key, text in enumerate(texts)]


def _laid_out(name, format, texts):
    if format not in ("jsonl", "json"):
        texts = [text or "" for text in texts]
    if format == "txt":
        texts = [text.replace("\n", " ") for text in texts]
    ids = [f"{name[-12:]}#{number}" for number in range(len(texts))]
    objects = [{"key": id, "text": text} for id, text in zip(ids, texts, strict=True)]
    lines, positions = range(1, len(texts) + 1), [None] * len(texts)
    if format == "csv":
        data = csv_bytes([["key", "text"], *zip(ids, texts, strict=True)])
        lines = itertools.accumulate((1 + text.count("\n") for text in texts), initial=2)
    elif format == "jsonl":
        data = "".join(("{oops" if one["text"] is None else json.dumps(one)) + "\n\n" for one in objects).encode()
        lines = range(1, 2 * len(texts), 2)
    elif format == "json":
        data = json.dumps([one | {"text": [0]} if one["text"] is None else one for one in objects]).encode()
        lines = [1] * len(texts)
        positions = range(1, len(texts) + 1) if len(texts) > 1 else positions
    elif format == "txt":
        data, ids = "".join(f"{text}\n" for text in texts).encode(), [None] * len(texts)
    else:
        data = table_bytes(
            pa.table({"key": pa.array(ids, pa.string()), "text": pa.array(texts, pa.string())}), format, 7
        )
    return data, [Record(name, *fields) for fields in zip(lines, positions, ids, texts, strict=False)]
