"""The pytest plugin, which connects pytest to a `Session`."""

from __future__ import annotations

import os
from collections.abc import Iterator

import pytest

from daveloop_session import Session, only_listed, reordered

# A pytest that a test starts may have another PYTHONPATH, and so must not be told to load this plugin.
other_plugins = os.environ.pop("PYTEST_PLUGINS", "").rpartition(",")[0]
if other_plugins:
    os.environ["PYTEST_PLUGINS"] = other_plugins


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    # This turns pytest-cov off. It needs the trace function too, and fails a run that covers too little.
    early_config.known_args_namespace.cov_source = []
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    session = Session.begin()
    if session is not None:
        # This turns pytest-xdist off, since tests in several processes have no one order.
        config.option.numprocesses = 0
        config.pluginmanager.register(SessionPlugin(session))
    yield
    if session is not None:
        session.end()


class SessionPlugin:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.outcomes: set[str] = set()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        # Other plugins come after the shuffle, so an order that the project declares through them still holds.
        items[:] = reordered(items, lambda item: item.nodeid)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        try:
            session.items[:] = only_listed(session.items, lambda item: item.nodeid)
        except LookupError as missing:
            raise pytest.UsageError(str(missing)) from None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self.outcomes = set()
        self.session.start_test(item.nodeid)
        yield
        status = next((worst for worst in ("failed", "skipped") if worst in self.outcomes), "passed")
        self.session.end_test(item.nodeid, status)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.outcomes.add(report.outcome)
