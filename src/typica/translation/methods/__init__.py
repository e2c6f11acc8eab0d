"""The parallel methods. Each is one module here, with a subclass of `Parallel` named `Method`."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typica.translation.parallel import Parallel

AUTOREGRESSIVE = "autoregressive"
PARALLEL = [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def named(method: str) -> "type[Parallel]":
    found: type[Parallel] = import_module(f"{__name__}.{method.replace('-', '_')}").Method
    return found
