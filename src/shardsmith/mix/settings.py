"""All that the config says about the mixture. Planning imports this at every start, so it loads nothing heavy."""

import msgspec


class MixSettings(msgspec.Struct, frozen=True):
    weights: dict[str, float | None]  # for each source that is trained on
    tokens: int | None  # the budget, or None for the most that fits
    max_repeats: int
    seed: int
    is_trial: bool  # it reads too little for the real budget, so it takes the most that fits
