"""What datatrove writes and nanotron reads: a folder for each partition, with ids, document ends and a description."""

from pathlib import Path

from shardsmith.config.export import Export
from shardsmith.core.errors import UserError
from shardsmith.export.published import PublishedRows
from shardsmith.store.files import write_text


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    width = data.vocabulary.id_type.itemsize
    tokenizer = data.tokenizer_name
    if set(tokenizer) & set("|\r\n"):  # readers split the description into lines, and its first line at the bar
        raise UserError(
            f"the `datatrove` export names its tokenizer as {tokenizer!r}, and its readers allow no bar or line break "
            "there: change `output`"
        )
    for partition in data.partitions:
        path, tokens = folder / partition / f"{partition}.ds", 0
        path.parent.mkdir()
        with path.open("wb") as ids, path.with_suffix(".ds.index").open("wb") as ends:
            for documents in data.documents(partition):
                ids.write(documents.values.astype(f"<u{width}", copy=False).data)
                ends.write((tokens + documents.offsets[1:]).astype("<u8").data)
                tokens += len(documents.values)
        write_text(path.with_suffix(".ds.metadata"), f"{tokenizer}|{width}\n{tokens}\n{_for_people(tokens)}")


def _for_people(tokens: int) -> str:
    """As datatrove puts it: `1.25 MT` is 1.25 million tokens."""
    thousands = (len(str(tokens)) - 1) // 3
    return f"{tokens / 1000**thousands:.4g} {('', *'kMGTPE')[thousands]}T"
