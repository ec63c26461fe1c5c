"""Python imports this module at start-up, because daveloop puts its folder first on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

import daveloop_start  # noqa: F401 - importing it installs the hooks


def load_next_sitecustomize() -> None:
    """Loads the user's or the system's own sitecustomize module, which this one hides."""
    later_folders = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec(__name__, later_folders)
    if spec is not None and spec.loader is not None:
        module = importlib.util.module_from_spec(spec)
        sys.modules[__name__] = module
        spec.loader.exec_module(module)


load_next_sitecustomize()
