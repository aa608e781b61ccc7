"""A plan: one config, frozen with the state of its inputs. Jobs read this and never the config file."""

import msgspec


class FrozenStage(msgspec.Struct, frozen=True):
    settings: msgspec.Raw  # the JSON of the stage's own settings type
    versions: dict[str, str]  # of the libraries that shape what it writes


class Plan(msgspec.Struct, frozen=True):
    config: msgspec.Raw  # as JSON
    cache: str
    output: str
    stages: dict[str, FrozenStage]  # only those that the config uses, in order
    forced: list[str] = []  # stages to run even if they are done


class Publication(msgspec.Struct, frozen=True, array_like=True):
    """What the cache remembers of a data set that it gave to an output folder."""

    output: str  # as an absolute path
    plan: Plan
    files: list[str] = []  # the files and folders of the cache's store that it was built from
