"""One run of pytest or unittest: puts its tests in the order that the task asks for, and reports on each."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Callable
from typing import TypeVar

import daveloop_task as task
from daveloop_coverage import Coverage

Test = TypeVar("Test")

# This variable is set during a session, so that a runner which one of the tests starts is left alone.
IN_SESSION = "INSIDE_HOOKED_TEST_SESSION"


class Session:
    def __init__(self) -> None:
        os.environ[IN_SESSION] = "1"
        self.records: list[dict[str, object]] = []
        self.coverage = Coverage() if task.NAME == "coverage" else None

    @staticmethod
    def begin() -> Session | None:
        """Returns None if the task needs no session, or if one has begun already."""
        if IN_SESSION in os.environ:
            return None
        if task.NAME == "runtimes":
            task.report({"record": "uses", "runtime": "python_tests"})
        return Session() if task.NAME in ("order", "listed", "coverage") else None

    def start_test(self, test_id: str) -> None:
        if self.coverage is not None:
            self.coverage.start(watch_calls=is_watched(test_id))

    def end_test(self, test_id: str, status: str) -> None:
        """`status` is "passed", "failed" or "skipped"."""
        if self.coverage is not None:
            # A test that fails for another reason than the bug says nothing about where the bug is.
            is_evidence = status == "passed" or (status == "failed" and is_watched(test_id))
            self.coverage.stop(status if is_evidence else None)
            if not is_evidence:
                return
        self.records.append({"record": "test", "id": test_id, "failed": status == "failed"})

    def end(self) -> None:
        # Tests may replace the file system, so nothing is written before they have all ended.
        task.report(*self.records, *(self.coverage.finish() if self.coverage is not None else []))
        os.environ.pop(IN_SESSION, None)


def is_watched(test_id: str) -> bool:
    """Whether a test is among those that show the bug. The task lists the names of their functions."""
    return re.split(r"::|\.", test_id.split("[")[0])[-1] in task.ARGUMENTS


def reordered(tests: list[Test], id_of: Callable[[Test], str]) -> list[Test]:
    """Reverses or shuffles the tests. Those of one file or class stay together, since they may share a fixture."""
    if task.NAME != "order" or task.ARGUMENTS == ["as_written"]:
        return tests
    if task.ARGUMENTS == ["reversed"]:
        return tests[::-1]

    def position(test: Test) -> list[bytes]:
        # Sorting by a hash keeps the order of the old tests when a fix adds a new one.
        test_id = id_of(test)
        parts = test_id.split("::") if "::" in test_id else test_id.rsplit(".", 2)
        return [
            hashlib.sha256(ascii([task.ARGUMENTS, parts[: end + 1]]).encode()).digest() for end in range(len(parts))
        ]

    return sorted(tests, key=position)


def only_listed(tests: list[Test], id_of: Callable[[Test], str]) -> list[Test]:
    """Keeps the tests that the task lists, in its order."""
    if task.NAME != "listed":
        return tests
    by_id = {id_of(test): test for test in tests}
    for test_id in task.ARGUMENTS:
        if test_id not in by_id:
            # A pass without this test would say nothing, since it may only have been renamed.
            raise LookupError(f"this order needs the test {test_id}, which was not found; keep its name")
    return [by_id[test_id] for test_id in task.ARGUMENTS]


def empties_database(test: object) -> bool:
    """Whether this is a TransactionTestCase of Django, which promises to run those after the other tests."""
    django = sys.modules.get("django.test")
    return django is not None and isinstance(test, django.TransactionTestCase) and not isinstance(test, django.TestCase)
