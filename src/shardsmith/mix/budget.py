"""Divide the budget among the sources, or say why they cannot fill it."""

from collections.abc import Mapping
from math import ceil, floor

from shardsmith.core.errors import UserError
from shardsmith.core.mixing import shares
from shardsmith.core.wording import counted
from shardsmith.mix.settings import MixSettings


def divide_budget(settings: MixSettings, available: Mapping[str, float]) -> tuple[int, dict[str, float]]:
    """The budget, and each source's share of it. `available` has the tokens of one pass over each source."""
    empty = [name for name, weight in settings.weights.items() if weight and not available[name]]
    if empty or not any(available.values()):
        raise UserError(
            f"{f'the source {empty[0]} has no' if empty else 'no source has a'} training document left to mix: check "
            "`path`, `column`, the filters and `partition`" + (", or give it `weight: 0`" if empty else "")
        )
    parts = shares([available[name] for name in settings.weights], list(settings.weights.values()), None)
    asked = dict(zip(settings.weights, parts.tolist(), strict=True))
    budget_of_a_pass = {name: available[name] / share for name, share in asked.items() if share}
    scarcest = min(budget_of_a_pass, key=lambda name: budget_of_a_pass[name])
    # Rounded first, since a budget that is exactly the corpus must not fail for an error in the last digit.
    largest = floor(round(budget_of_a_pass[scarcest] * settings.max_repeats, 2))
    if settings.tokens is None or (settings.is_trial and settings.tokens > largest):
        return largest, asked
    if settings.tokens <= largest:
        return settings.tokens, asked

    if settings.weights[scarcest] is None:
        shortage, other_cure = f"the sources hold {sum(available.values()):,.0f}", "add text"
    else:
        shortage = (
            f"the source {scarcest} holds {available[scarcest]:,.0f} and would have to give "
            f"{settings.tokens * asked[scarcest]:,.0f}"
        )
        other_cure = "lower its `weight`"
    raise UserError(
        f"`mix` asks for {counted(settings.tokens, 'token')}, but {shortage}, and mix.max_repeats is "
        f"{settings.max_repeats}. The largest budget that fits is {largest}: set mix.tokens to that, or raise "
        f"mix.max_repeats to {ceil(settings.tokens / budget_of_a_pass[scarcest])}, or {other_cure}"
    )
