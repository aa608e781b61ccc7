import re
import subprocess
import sys

import pytest
from support.masking import TOY, toy_vocabulary

from shardsmith.config.objective import Objective
from shardsmith.core.errors import UserError
from shardsmith.rows.builder import builder_for


@pytest.mark.parametrize(
    ("objective", "lacking", "message"),
    [
        ({"name": "mlm"}, {"mask": None}, "needs a mask token.*`tokenizer`"),
        ({"name": "mlm", "packing": "best_fit"}, {"eos": None}, "objective.packing"),
        ({"name": "mlm", "length": 2}, {}, "objective.length.*at least 3"),
        ({"name": "span"}, {"sentinels": []}, "needs sentinel tokens"),
        ({"name": "span"}, {"eos": None}, "needs an EOS"),
        ({"name": "span", "length": 1}, {}, "at least 2"),
        ({"name": "causal"}, {"eos": None}, "needs an EOS"),
        ({"name": "causal", "add_bos": True}, {"bos": None}, "objective.add_bos"),
        ({"name": "causal", "length": 2}, {}, "at least 3"),
        ({"name": "tokens", "add_bos": True}, {"bos": None}, "objective.add_bos"),
        ({"name": "tokens", "add_eos": True}, {"eos": None}, "objective.add_eos"),
        ({"name": "tokens", "length": 2}, {}, "at least 3"),
    ],
)
def test_what_the_tokenizer_cannot_serve_is_refused_with_the_cure(objective, lacking, message):
    with pytest.raises(UserError, match=message):
        builder_for(Objective(**objective), toy_vocabulary(**lacking))


@pytest.mark.parametrize("settings", [{}, {"mask_probability": 0.5}, {"mask_probability": 0.5, "independent": True}])
def test_too_few_sentinels_names_the_very_length_that_fits(settings):
    with pytest.raises(UserError, match="only 100 sentinels") as refusal:
        builder_for(Objective(name="span", length=4096, **settings), TOY)
    longest = int(re.search(r"up to (\d+) fit", str(refusal.value))[1])
    builder_for(Objective(name="span", length=longest, **settings), TOY)
    with pytest.raises(UserError, match="101 masked spans"):
        builder_for(Objective(name="span", length=longest + 1, **settings), TOY)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ({"name": "tokens", "pad": True}, "objective.length"),
        ({"name": "tokens", "overflow": "truncate"}, "objective.length"),
        ({"name": "mlm", "mask_token_share": 1}, "more than 1"),
        ({"name": "span", "denoisers": "ul3"}, "write ul2, or a list"),
        ({"name": "span", "denoisers": []}, "at least 1"),
        ({"name": "span", "denoisers": [{"weight": 0}]}, "greater than 0"),
        ({"name": "span", "denoisers": "ul2", "mean_span": 8}, "remove objective.mean_span"),
        ({"name": "span", "denoisers": [{"prefix_lm": True, "mean_span": 8}]}, "remove its `mean_span`"),
        ({"name": "bert"}, "'causal', 'mlm'"),
    ],
)
def test_settings_that_contradict_each_other(objective, message):
    with pytest.raises(ValueError, match=message):
        Objective(**objective)


def test_a_default_does_not_count_as_set_by_the_user():
    assert not Objective(name="tokens").model_fields_set & Objective(name="tokens").unread_keys()


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("shardsmith", "numpy"),
        ("shardsmith.config.objective", "pyarrow"),
        ("shardsmith.rows.maker", "pandas"),
        ("shardsmith.rows.objectives.span", "pydantic"),
    ],
)
def test_imports_are_light(module, heavy):
    subprocess.run([sys.executable, "-c", f"import sys, {module}; assert {heavy!r} not in sys.modules"], check=True)
