"""`shardsmith diff`: say what differs between two output folders."""

from collections.abc import Iterator

from shardsmith.core.wording import printable
from shardsmith.provenance.differences import compare
from shardsmith.provenance.movements import Change, find_movements
from shardsmith.provenance.tracer import Tracer, place_of
from shardsmith.store.meta import read_meta
from shardsmith.store.outputs import Location, local_folder, name_of_output

MOST_LINES = 30  # of a section


def diff(first: Location, second: Location, show_all: bool) -> int:
    """Returns the exit status."""
    old_folder, new_folder = local_folder(first), local_folder(second)
    first, second = name_of_output(first), name_of_output(second)
    old, new = read_meta(old_folder), read_meta(new_folder)
    sections = compare(old, new)
    untraced = [name for name, meta in ((first, old), (second, new)) if "provenance" not in meta]
    if not untraced and (lines := list(_movements(Tracer(old_folder, old), Tracer(new_folder, new)))):
        sections["Documents"] = lines

    print(f"{first} → {second}" if sections else f"{first} and {second} do not differ.")
    for title, lines in sections.items():
        shown = lines if show_all else lines[:MOST_LINES]
        print(f"\n{title}", *(f"  {printable(line)}" for line in shown), sep="\n")
        if len(shown) < len(lines):
            print(f"  and {len(lines) - len(shown):,} more, which --all shows")
    if sections and "Shards" not in sections:
        print("\nThe shards are the same, byte for byte.")
    if untraced:
        print(f"\nInput files and documents were not compared: there are no origins in {' or '.join(untraced)}.")
    return 1 if sections else 0


def _movements(first: Tracer, second: Tracer) -> Iterator[str]:
    for change, movement in find_movements(first, second).items():
        such_as = "such as " if movement.documents > len(movement.examples) else ""
        yield f"{movement.documents:,} {_describe(change)}: {such_as}{', '.join(map(place_of, movement.examples))}"


def _describe(change: Change) -> str:
    if change.before is None:
        return f"came, as {change.after}"
    return f"went, from {change.before}" if change.after is None else f"moved from {change.before} to {change.after}"
