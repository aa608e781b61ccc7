from functools import cache

import pytest
from support.corpus import BERT, GPT2, T5, paragraphs, write_csv
from support.project import Project

CONFIGS = {
    "mlm": (BERT, {"name": "mlm", "length": 48}),
    "padded mlm": (BERT, {"name": "mlm", "length": 48, "pad": True}),
    "span": (T5, {"name": "span", "length": 48}),
    "causal": (GPT2, {"name": "causal", "length": 64}),
    "tokens": (GPT2, {"name": "tokens", "add_eos": True}),
}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Gives the finished project for one of `CONFIGS`: a big source of long texts and a small one of short texts."""

    @cache
    def build(name):
        tokenizer, objective = CONFIGS[name]
        project = Project(tmp_path_factory.mktemp("loader") / "project")
        write_csv(project.folder / "long.csv", paragraphs()[:500])
        write_csv(project.folder / "short.csv", [text[:80] for text in paragraphs()[500:700]])
        sources = [{"path": "long.csv", "name": "long"}, {"path": "short.csv", "name": "short"}]
        project.configure(sources=sources, tokenizer=tokenizer, objective=objective).run()
        return project

    return build
