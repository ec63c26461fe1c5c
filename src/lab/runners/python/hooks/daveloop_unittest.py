"""Connects unittest's text runner, which Django's runner uses too, to a `Session`."""

from __future__ import annotations

import unittest
from collections.abc import Iterator
from typing import Any, Union

Test = Union[unittest.TestCase, unittest.TestSuite]


def install() -> None:
    run = unittest.TextTestRunner.run

    def run_in_session(runner: unittest.TextTestRunner, suite: Test) -> Any:
        from daveloop_session import Session, empties_database, only_listed, reordered

        session = Session.begin()
        if session is None:
            return run(runner, suite)
        tests = sorted(reordered(list(flattened(suite)), id_of), key=empties_database)
        runner.resultclass = reporting_to(session, runner.resultclass)
        try:
            return run(runner, unittest.TestSuite(only_listed(tests, id_of)))
        finally:
            session.end()

    unittest.TextTestRunner.run = run_in_session  # type: ignore[method-assign,assignment]


def flattened(test: Test) -> Iterator[Test]:
    """The tests in a suite. A suite that has its own way to run its tests stays whole."""
    if isinstance(test, unittest.TestSuite) and type(test).run is unittest.TestSuite.run:
        for inner in test:
            yield from flattened(inner)
    else:
        yield test


def id_of(test: Test) -> str:
    return test.id() if isinstance(test, unittest.TestCase) else type(test).__name__


def reporting_to(session: Any, result_class: Any) -> Any:
    """Extends a class of results, so that it tells the session when each test starts and how it ends."""

    class ReportingResult(result_class):  # type: ignore[misc]
        counts_at_start: tuple[int, int] | None = None

        def counts(self) -> tuple[int, int]:
            return len(self.failures) + len(self.errors), len(self.skipped) + len(self.expectedFailures)

        def startTest(self, test: unittest.TestCase) -> None:
            super().startTest(test)
            self.counts_at_start = self.counts()
            session.start_test(test.id())

        def stopTest(self, test: unittest.TestCase) -> None:
            # Some versions of Python do not start a test that is skipped.
            before, self.counts_at_start = self.counts_at_start, None
            if before is not None:
                failed, skipped = (now > then for now, then in zip(self.counts(), before))
                session.end_test(test.id(), "failed" if failed else "skipped" if skipped else "passed")
            super().stopTest(test)

    return ReportingResult
