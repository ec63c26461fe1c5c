"""Installs the hooks that the task needs. Each waits until the program itself imports the module that it patches."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from collections.abc import Callable, Sequence
from types import ModuleType

import daveloop_task as task


class ImportWatcher:
    """Calls a function just after a module of the standard library or a top-level package has been imported."""

    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self.name = name
        self.then = then

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != self.name:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_notify(module: ModuleType) -> None:
            execute(module)
            self.then()

        spec.loader.exec_module = execute_and_notify  # type: ignore[method-assign]
        return spec


def after_import(name: str, then: Callable[[], None]) -> None:
    if name in sys.modules:
        then()
    else:
        sys.meta_path.insert(0, ImportWatcher(name, then))


def name_pytest_plugin() -> None:
    # The variable is set only now, because a pytest that lacks our PYTHONPATH would fail to find the plugin.
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), "daveloop_pytest"]))


def patch_unittest() -> None:
    import daveloop_unittest

    daveloop_unittest.install()


def patch_threading() -> None:
    import daveloop_threads

    daveloop_threads.install()


if task.NAME == "runtimes":
    task.report({"record": "uses", "runtime": "python"})
if task.NAME in ("runtimes", "delays"):
    after_import("threading", patch_threading)
after_import("_pytest", name_pytest_plugin)
after_import("unittest", patch_unittest)
