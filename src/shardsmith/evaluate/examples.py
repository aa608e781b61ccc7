"""The same documents under each tokenizer, side by side."""

from shardsmith.evaluate.scores import Contender

EXCERPT = 400  # characters


def side_by_side(source: str, texts: list[str], contenders: dict[str, Contender]) -> str:
    excerpts = [text[:EXCERPT] for text in texts]
    tokens = {label: contender.tokens(excerpts) for label, contender in contenders.items()}
    width = max(map(len, ["text", *contenders]))
    lines = []
    for number, excerpt in enumerate(excerpts):
        lines += [f"# {source}, document {number + 1}", f"{'text':{width}}        {excerpt}"]
        lines += [f"{label:{width}}  {len(rows[number]):4}  {' '.join(rows[number])}" for label, rows in tokens.items()]
        lines.append("")
    return "".join(_printable(line) + "\n" for line in lines)


def _printable(line: str) -> str:
    """Escape line breaks, and the control characters that a terminal would obey."""
    if line.isprintable():
        return line
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
