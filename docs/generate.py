"""Write the config's reference page and JSON schema from its pydantic model: python docs/generate.py"""

import json
from pathlib import Path
from typing import Any

from shardsmith.config.model import Config

INTRODUCTION = """\
# Config

<!-- Written by docs/generate.py from src/shardsmith/config/. -->

`snakemake` reads `config.yaml`. With `--configfile my.yaml` it reads that file alone, and `--config seed=1` or
`--config 'objective={length: 64}'` changes single keys. Paths are relative to the working directory.

The config is checked before any job runs, and an unknown key is an error. Only `sources`, `tokenizer` and
`objective.name` are required. A section that needs only its `name` or `path` can be just that value:

```yaml
sources: data/*.csv
tokenizer: openai-community/gpt2
objective: causal
```

[config.schema.json](config.schema.json) describes the long form, for editors.
"""
INNER_KEYS = ("items", "additionalProperties")  # under which a list and a mapping describe their entries
TYPE_NAMES = {"string": "text", "integer": "whole number", "boolean": "true, false", "object": "mapping"}


def section_of(field: dict[str, Any]) -> str | None:
    options = [field, *field.get("anyOf", ())]
    options += [option[key] for option in options for key in INNER_KEYS if isinstance(option.get(key), dict)]
    return next((option["$ref"].rpartition("/")[2] for option in options if "$ref" in option), None)


def values_of(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(values_of(option) for option in field["anyOf"] if option.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if field.get("type") == "array":
        return "list"
    return "section" if "$ref" in field else TYPE_NAMES.get(field["type"], field["type"])


def tables(section: dict[str, Any], sections: dict[str, Any], path: str = "") -> str:
    """Each section is taken out of `sections`, so that one which serves in two places is described once."""
    lines = [
        "",
        f"## `{path}`" if path else "## Top level",
        "",
        "| Key | Values | Default | Meaning |",
        "|---|---|---|---|",
    ]
    below = ""
    for key, field in section["properties"].items():
        default = "" if field.get("default") is None else f"`{json.dumps(field['default']).strip(chr(34))}`"
        meaning = " ".join(field["description"].split()).replace("|", "\\|")
        default = "required" if key in section.get("required", ()) else default
        lines.append(f"| `{key}` | {values_of(field)} | {default} | {meaning} |")
        if (name := section_of(field)) in sections:
            below += tables(sections.pop(name), sections, f"{path}.{key}".lstrip("."))
    return "\n".join(lines) + "\n" + below


def pages() -> dict[Path, str]:
    schema, docs = Config.model_json_schema(), Path(__file__).parent
    return {
        docs / "config.md": INTRODUCTION + tables(schema, dict(schema["$defs"])),
        docs / "config.schema.json": json.dumps(schema, indent=1, ensure_ascii=False) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
