"""Networks of discrete, continuous and deterministic variables: arc reversal and queries. See `api`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aosolve.hybrid.api import HybridModel, build, load, loads

__all__ = ["HybridModel", "build", "load", "loads"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("aosolve.hybrid.api"), name)
    raise AttributeError(f"module 'aosolve.hybrid' has no attribute {name!r}")
