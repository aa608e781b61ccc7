"""The `partition` section."""

from pydantic import Field, field_validator

from shardsmith.config.section import Section


class Partition(Section):
    valid: float = Field(0.05, ge=0)
    """The share of documents held out for validation or, as a whole number above 1, their count. The default is 0 if
    a source is assigned to `valid`."""
    test: float = Field(0, ge=0)
    """The same for testing."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Another seed draws other held-out documents."""
    group_by: int | str | None = None
    """A column, such as a host or an author, whose equal values stay in one partition."""
    keep_leaks: bool = False
    """Keep every copy of a text that assigned sources or `group_by` put in two partitions."""

    @field_validator("valid", "test")
    @classmethod
    def _share_or_count(cls, value: float) -> float:
        if value == 1 or (value > 1 and not value.is_integer()):
            raise ValueError(f"should be a share below 1, or a count of documents from 2 up, not {value:g}")
        return int(value) if value > 1 else value
