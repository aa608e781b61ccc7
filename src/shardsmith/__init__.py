"""Raw text in, training-ready token shards out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shardsmith.core.errors import UserError
    from shardsmith.loader.dataset import load
    from shardsmith.loader.in_process import TextCollator, pack

__all__ = ["TextCollator", "UserError", "load", "pack"]

# Each name is imported when first used, because every job imports this package.
_MODULES = {
    "TextCollator": "loader.in_process",
    "UserError": "core.errors",
    "load": "loader.dataset",
    "pack": "loader.in_process",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'shardsmith' has no attribute {name!r}")
    return getattr(import_module(f"shardsmith.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
