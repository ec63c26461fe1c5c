"""Counts, for each line of the project's functions, how many failing and how many passing tests run it."""

from __future__ import annotations

import functools
import inspect
import os
import sys
import threading
from collections import Counter
from types import CodeType, FrameType
from typing import Any

import daveloop_task as task
from daveloop_calls import CallRecorder

# The id under which this module uses `sys.monitoring`. Python reserves the lower ones for debuggers and profilers.
TOOL_ID = 4

is_in_project = functools.lru_cache(maxsize=None)(task.is_in_project)


def is_project_function(code: CodeType) -> bool:
    """Modules and class bodies do not count, and neither do lambdas and comprehensions, which have no name."""
    return is_in_project(code.co_filename) and bool(code.co_flags & inspect.CO_OPTIMIZED) and code.co_name[0] != "<"


def describe_function(code: CodeType) -> dict[str, object]:
    name = getattr(code, "co_qualname", code.co_name).replace(".<locals>", "")
    return {"file": os.path.realpath(code.co_filename), "line": code.co_firstlineno, "name": name}


class LineFollower:
    """Collects the lines that one test runs, with a trace function."""

    def __init__(self) -> None:
        # Code objects from two files can compare equal, so they are known by their ids.
        self.functions: dict[int, CodeType] = {}
        self.lines: set[tuple[int, int]] = set()

    def start(self) -> None:
        self.lines = set()
        threading.settrace(self.follow_call)
        sys.settrace(self.follow_call)

    def stop(self) -> set[tuple[int, int]]:
        sys.settrace(None)
        return self.lines.copy()

    def follow_call(self, frame: FrameType, _event: str, _value: object) -> Any:
        if not is_project_function(frame.f_code):
            return None
        self.functions[id(frame.f_code)] = frame.f_code
        return self.follow_line

    def follow_line(self, frame: FrameType, event: str, _value: object) -> Any:
        if event == "line":
            self.lines.add((id(frame.f_code), frame.f_lineno))
        return self.follow_line


class MonitoringLineFollower(LineFollower):
    """Collects the same lines with Python 3.12's `sys.monitoring`, where a line costs time only once in a test."""

    def __init__(self) -> None:
        super().__init__()
        self.monitoring: Any = vars(sys)["monitoring"]
        events = self.monitoring.events
        if self.monitoring.get_tool(TOOL_ID) is None:
            self.monitoring.use_tool_id(TOOL_ID, "daveloop")
        self.monitoring.register_callback(TOOL_ID, events.PY_START, self.see_function)
        self.monitoring.register_callback(TOOL_ID, events.LINE, self.see_line)
        self.monitoring.set_events(TOOL_ID, events.PY_START)
        self.monitoring.restart_events()

    def start(self) -> None:
        seen, self.lines = self.lines, set()
        # Turning a function's events off and on brings back those of its lines that have been seen.
        for function in {function for function, _line in seen.copy()}:
            self.monitoring.set_local_events(TOOL_ID, self.functions[function], 0)
            self.monitoring.set_local_events(TOOL_ID, self.functions[function], self.monitoring.events.LINE)

    def stop(self) -> set[tuple[int, int]]:
        return self.lines.copy()

    def see_function(self, code: CodeType, _offset: int) -> object:
        if is_project_function(code):
            self.functions[id(code)] = code
            self.monitoring.set_local_events(TOOL_ID, code, self.monitoring.events.LINE)
        return self.monitoring.DISABLE

    def see_line(self, code: CodeType, line: int) -> object:
        self.functions[id(code)] = code
        self.lines.add((id(code), line))
        return self.monitoring.DISABLE


class Coverage:
    def __init__(self) -> None:
        self.follower = MonitoringLineFollower() if hasattr(sys, "monitoring") else LineFollower()
        self.counts: dict[str, Counter[tuple[int, int]]] = {"passed": Counter(), "failed": Counter()}
        self.recorder: CallRecorder | None = None
        self.calls: list[dict[str, object]] = []

    def start(self, watch_calls: bool) -> None:
        self.follower.start()
        # The calls of one failing test are enough.
        if watch_calls and not self.calls:
            self.recorder = CallRecorder(is_project_function)
            sys.setprofile(self.recorder.follow)

    def stop(self, status: str | None) -> None:
        """Counts the test's lines under "passed" or "failed". With None, the test does not count."""
        lines = self.follower.stop()
        if status is not None:
            self.counts[status].update(lines)
        if self.recorder is not None:
            sys.setprofile(None)
            if status == "failed":
                for code, call in self.recorder.calls():
                    self.calls.append({"record": "call", "function": describe_function(code), **call})
            self.recorder = None

    def finish(self) -> list[dict[str, object]]:
        functions = {key: describe_function(code) for key, code in self.follower.functions.copy().items()}
        passed, failed = self.counts["passed"], self.counts["failed"]
        lines: list[dict[str, object]] = []
        for key in passed.keys() | failed.keys():
            counts = {"passed": passed[key], "failed": failed[key]}
            lines.append({"record": "line", "function": functions[key[0]], "line": key[1], **counts})
        return lines + self.calls
