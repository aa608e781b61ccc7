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
    for reader in (inspect, verify):
        reader.add_argument("folder", type=Path, nargs="?", default=Path("results"), help="default: results")
    inspect.add_argument("--partition", choices=PARTITIONS, default="train", help="default: train")
    inspect.add_argument("--rows", type=int, default=3, help="how many rows to show; default: 3")
    inspect.add_argument("--seed", type=int, default=0, help="another seed shows other rows")
    inspect.add_argument("--color", choices=("auto", "always", "never"), default="auto")

    clean = command("clean", "free the cache that no existing output folder needs")
    clean.add_argument("--configfile", type=Path, help="the config that names the cache; default: config.yaml")
    clean.add_argument("-n", "--dry-run", action="store_true", help="say how much, and remove nothing")
    return top


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into `head`
    options = vars(parser().parse_args())
    name = options.pop("command")
    try:
        getattr(import_module(f"shardsmith.commands.{name}"), name)(**options)
    except (UserError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        return 1
    return 0
