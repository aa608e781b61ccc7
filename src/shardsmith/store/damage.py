"""What a task raises when the cache is not as it expected. Neither reaches the user."""

from pathlib import Path


class Damaged(Exception):
    """A cached file is missing, or is not what was written. A worker answers by running the task that made it."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is missing or damaged")
        self.path = path


class Outdated(Exception):
    """A task found that the keys of the build have changed under it. A worker answers by listing its tasks again."""
