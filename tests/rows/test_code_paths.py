"""Rows must not depend on whether a loop ran compiled or as plain Python."""

import pytest
from support.masking import FULL_STOP, UNK, Masked, random_documents

from shardsmith.rows import span_loops
from shardsmith.rows.objectives import mlm, span

LOOPS = [(mlm, "_mask_rows", mlm._mask_rows)]
LOOPS += [(span, name, getattr(span_loops, name)) for name in ("hide_spans", "sentence_cuts")]


@pytest.mark.parametrize(
    "objective",
    [
        {"name": "mlm"},
        {"name": "mlm", "whole_words": True, "mask_probability": 0.6, "mask_token_share": 0.3},
        {"name": "span"},
        {"name": "span", "independent": True},
        {"name": "span", "denoisers": [{"mean_span": 8}, {"prefix_lm": True}]},
    ],
)
def test_compiled_and_plain_loops_give_the_same_rows(objective, monkeypatch):
    marks = {0: FULL_STOP, 1: UNK}
    documents = [[marks.get(token % 30, token) for token in ids] for ids in random_documents(range(1, 300, 3))]

    def rows(form):
        for module, name, loop in LOOPS:
            monkeypatch.setattr(module, name, getattr(loop, form))
        masked = Masked(documents, length=64, **objective)
        return masked["input_ids"], masked["labels"]

    assert rows("compiled") == rows("interpreted")
