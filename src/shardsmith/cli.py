"""The `shardsmith` command. Each subcommand is the function of that name in `commands/`."""

import argparse
import signal
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from shardsmith.core.errors import ERROR_PREFIX, UserError
from shardsmith.core.labels import PARTITIONS


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("shardsmith", description="Set up and check data sets. `snakemake` builds them.")
    top.add_argument("--version", action="version", version=version("shardsmith"))
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    init = command("init", "write a config, profiles and a Snakefile into a folder")
    init.add_argument("folder", type=Path)

    inspect = command("inspect", "print a summary of an output folder, and decoded rows")
    verify = command("verify", "check an output folder's checksums, counts, ids and masks")
    trace = command("trace", "go from a row to the records in it, or from a record to its rows")
    for reader in (inspect, verify, trace):
        reader.add_argument("folder", nargs="?", default="results", help="a path or a URL; default: results")
    inspect.add_argument("--partition", choices=PARTITIONS, default="train", help="default: train")
    shown = inspect.add_mutually_exclusive_group()
    shown.add_argument("--rows", type=int, help="how many rows to show; default: 3")
    shown.add_argument("--row", type=int, metavar="N", help="show this row, as `load` numbers it, and its records")
    inspect.add_argument("--seed", type=int, default=0, help="another seed shows other rows")
    inspect.add_argument("--color", choices=("auto", "always", "never"), default="auto")

    traced = trace.add_mutually_exclusive_group(required=True)
    traced.add_argument("--row", type=int, metavar="N", help="a row, from 0, as `load` numbers it")
    traced.add_argument("--record", metavar="FILE:LINE", help="add :N for the Nth of several records on that line")
    trace.add_argument("--partition", choices=PARTITIONS, help="that of --row; default: train")
    trace.add_argument("--source", help="look at this source alone, and number rows as `load(source=...)` does")
    trace.add_argument("--json", action="store_true", dest="as_json", help="print JSON")

    diff = command("diff", "say what differs between two output folders; exit with 1 if anything does")
    diff.add_argument("first", help="a path or a URL")
    diff.add_argument("second", help="a path or a URL")
    diff.add_argument("--all", action="store_true", dest="show_all", help="shorten no list")

    clean = command("clean", "free the cache that no existing output folder needs")
    clean.add_argument("--configfile", type=Path, help="the config that names the cache; default: config.yaml")
    clean.add_argument("-n", "--dry-run", action="store_true", help="say how much, and remove nothing")
    return top


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into `head`
    options = vars(parser().parse_args())
    name = options.pop("command")
    try:
        return getattr(import_module(f"shardsmith.commands.{name}"), name)(**options) or 0
    except (UserError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        return 2 if name == "diff" else 1  # for `diff`, 1 means that the folders differ
