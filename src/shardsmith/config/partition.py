"""The `partition` section."""

from pydantic import Field

from shardsmith.config.section import Section


class Partition(Section):
    valid: float = Field(0.05, ge=0, lt=1)
    """The share of documents held out for validation. The default is 0 if a source is assigned to `valid`."""
    test: float = Field(0, ge=0, lt=1)
    """The share of documents held out for testing."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Another seed draws other held-out documents."""
    group_by: int | str | None = None
    """A column, such as a host or an author, whose equal values stay in one partition."""
    keep_leaks: bool = False
    """Keep every copy of a text that assigned sources or `group_by` put in two partitions."""
