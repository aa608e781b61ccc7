"""All that the config says about labels. Planning imports this at every start, so it loads nothing heavy."""

import msgspec


class PartitionSettings(msgspec.Struct, frozen=True):
    assigned: dict[str, str | None]  # for each source, the partition that takes it whole
    valid: float  # a share or, above 1, a count of documents
    test: float
    seed: int
    grouped: list[str]  # the sources that have a `group_by`
    keep_leaks: bool
    dedup: bool
    requested: list[str]  # the partitions that must end up with rows
    is_trial: bool
