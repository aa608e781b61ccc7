"""Run benchmarks, and rewrite their sections of docs/benchmarks.md: python -m benchmarks CORPUS [TOPIC...]"""

import argparse
import re
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import corpus

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
# A section of the page runs from its marker to the next heading.
SECTION = re.compile(r"<!-- (\w+) -->\n.*?(?=^## |\Z)", re.DOTALL | re.MULTILINE)


def main() -> None:
    topics = SECTION.findall(PAGE.read_text())
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of corpora; built if it is missing")
    parser.add_argument("topics", nargs="*", help=f"default: all of {', '.join(topics)}")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(topics):
        parser.error(f"no such topic: {', '.join(unknown)}")
    folder = options.corpus.resolve()
    if not folder.exists():
        corpus.main(folder)
    for topic in options.topics or topics:
        with tempfile.TemporaryDirectory(dir=folder) as work:
            text = import_module(f"benchmarks.{topic}").run(folder, Path(work))
        print(f"## {topic}\n\n{text}", flush=True)
        write_section(topic, text)


def write_section(topic: str, text: str) -> None:
    section = f"<!-- {topic} -->\n\n{text.strip()}\n\n"
    page = SECTION.sub(lambda found: section if found[1] == topic else found[0], PAGE.read_text())
    PAGE.write_text(page.rstrip() + "\n")


if __name__ == "__main__":
    main()
