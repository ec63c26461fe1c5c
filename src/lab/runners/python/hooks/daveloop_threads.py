"""Makes threads sleep now and then between the project's lines, as if the system had switched to another thread."""

from __future__ import annotations

import _random
import _thread
import functools
import sys
import threading
import time
import weakref
from types import FrameType
from typing import Any

import daveloop_task as task

# For each strength of delay: the chance of a sleep before a line, and the longest sleep in seconds.
STRENGTHS = {"short": (0.2, 0.0004), "long": (0.1, 0.005)}
# A thread sleeps for at most this many seconds, plus this share of the time that passes. So a sound test still meets
# its own time limits.
SLEEP_ALLOWANCE = 0.03
SLEEP_SHARE = 0.1
# Following every line slows a long loop down, so each call is followed for only this many lines.
LINES_PER_CALL = 500


def keep_closure_current(frame: FrameType) -> object:
    """Before 3.11, Python copies a frame's variables for a trace function, and writes them back when that returns.

    That would undo what other threads have assigned to a closure's variables meanwhile. Reading `f_locals` renews the
    copy, but no Python code may run after that. So it is read when the value that this function returns is destroyed,
    which a trace function must leave to its own return.
    """
    if sys.version_info >= (3, 11) or not (frame.f_code.co_freevars or frame.f_code.co_cellvars):
        return None
    token: set[None] = set()
    return weakref.ref(token, functools.partial(getattr, frame, "f_locals")), token


class Sleeper:
    """The trace function of one thread."""

    # These are kept in a tuple, where tools that fake the time do not replace them.
    clock = (time.monotonic, time.sleep)

    def __init__(self) -> None:
        # Tests may mock or seed the module `random`, so the generator behind it is used.
        generator = _random.Random()
        generator.seed()
        self.random = generator.random
        self.chance, self.longest = STRENGTHS[task.ARGUMENTS[0]]
        self.allowance = SLEEP_ALLOWANCE
        self.last_time = self.clock[0]()

    def follow_call(self, frame: FrameType, _event: str, _value: object) -> Any:
        _kept_until_return = keep_closure_current(frame)
        if not task.is_in_project(frame.f_code.co_filename):
            return None
        if _thread._count() == 0:
            # The main thread is alone again, so it can run at full speed until it starts another thread.
            sys.settrace(None)
            return None
        return self.line_follower()

    def line_follower(self) -> Any:
        lines_left = LINES_PER_CALL

        def follow_line(frame: FrameType, event: str, _value: object) -> Any:
            nonlocal lines_left
            _kept_until_return = keep_closure_current(frame)
            lines_left -= 1
            if lines_left <= 0:
                frame.f_trace_lines = False
            elif event == "line" and self.random() < self.chance:
                self.sleep()
            return follow_line

        return follow_line

    def sleep(self) -> None:
        monotonic, sleep = self.clock
        now = monotonic()
        self.allowance = min(SLEEP_ALLOWANCE, self.allowance + (now - self.last_time) * SLEEP_SHARE)
        self.last_time = now
        if self.allowance > 0:
            sleep(self.random() * self.longest)
            self.allowance -= monotonic() - now


class Sleepers(threading.local):
    def __init__(self) -> None:
        self.own: Sleeper | None = None

    def start_tracing(self) -> Sleeper:
        self.own = self.own or Sleeper()
        sys.settrace(self.own.follow_call)
        return self.own


SLEEPERS = Sleepers()


def trace_new_thread(frame: FrameType, event: str, value: object) -> Any:
    _kept_until_return = keep_closure_current(frame)
    return SLEEPERS.start_tracing().follow_call(frame, event, value)


def trace_current_thread() -> None:
    """Delays the thread that has started another too, also in the functions that it is already in."""
    sleeper = SLEEPERS.start_tracing()
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if task.is_in_project(frame.f_code.co_filename):
            frame.f_trace = sleeper.line_follower()
        frame = frame.f_back


def install() -> None:
    start = threading.Thread.start

    @functools.wraps(start)
    def start_with_hook(thread: threading.Thread) -> None:
        tracer = sys.gettrace()
        if tracer is not None and not isinstance(getattr(tracer, "__self__", None), Sleeper):
            # A thread has only one trace function, and a tool such as coverage.py is using it.
            start(thread)
        elif task.NAME == "runtimes":
            task.report({"record": "uses", "runtime": "python_threads"})
            start(thread)
        else:
            threading.settrace(trace_new_thread)
            start(thread)
            trace_current_thread()

    threading.Thread.start = start_with_hook  # type: ignore[method-assign,assignment]
