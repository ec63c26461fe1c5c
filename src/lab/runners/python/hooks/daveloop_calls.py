"""Records the arguments and results of a few calls of each function, without running any of the project's code."""

from __future__ import annotations

import collections
import datetime
import dis
import enum
import inspect
import itertools
import pathlib
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

# Of each function's calls, the first few are kept, and the last of those that are looked at.
FIRST_CALLS = 2
CALLS_LOOKED_AT = 100
MAX_ITEMS = 4
MAX_DEPTH = 2
# A longer text is left out whole, since a secret that is cut in two could no longer be masked.
MAX_TEXT_LENGTH = 300
# The modules whose types describe their values well, and whose `repr` has no side effects.
VALUE_MODULES = {"datetime", "decimal", "fractions", "uuid", "ipaddress"}
ZONE_MODULES = {"builtins", "datetime", "zoneinfo"}
SEQUENCES: tuple[Any, ...] = (list, tuple, set, frozenset, collections.deque)


class CallRecorder:
    def __init__(self, is_wanted: Callable[[CodeType], bool]) -> None:
        self.is_wanted = is_wanted
        self.counts: collections.Counter[int] = collections.Counter()
        self.kept: dict[int, tuple[CodeType, list[dict[str, object]]]] = {}
        self.running: dict[int, dict[str, object]] = {}

    def follow(self, frame: FrameType, event: str, value: object) -> None:
        """The profile function."""
        try:
            if event == "call" and self.is_wanted(frame.f_code):
                self.enter(frame)
            elif event == "return" and id(frame) in self.running:
                self.leave(frame, value)
        except Exception:  # noqa: BLE001, S110 - an error here would be raised in the project's code
            pass

    def enter(self, frame: FrameType) -> None:
        code = frame.f_code
        self.counts[id(code)] += 1
        if self.counts[id(code)] > CALLS_LOOKED_AT:
            return
        has_extra = [bool(code.co_flags & flag) for flag in (inspect.CO_VARARGS, inspect.CO_VARKEYWORDS)]
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + sum(has_extra)]
        values = frame.f_locals
        call: dict[str, object] = {"arguments": [[name, describe(values[name])] for name in names if name in values]}
        self.running[id(frame)] = call
        _, calls = self.kept.setdefault(id(code), (code, []))
        if call["arguments"] not in [earlier["arguments"] for earlier in calls[:FIRST_CALLS]]:
            calls[FIRST_CALLS:] = [call]

    def leave(self, frame: FrameType, value: object) -> None:
        call = self.running.pop(id(frame))
        instruction = dis.opname[frame.f_code.co_code[frame.f_lasti]]
        if instruction.startswith("RETURN"):
            call["result"] = describe(value)
        elif not frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            call["raised"] = True

    def calls(self) -> Iterator[tuple[CodeType, dict[str, object]]]:
        return ((code, call) for code, calls in self.kept.values() for call in calls)


def describe(value: Any, depth: int = 0) -> dict[str, object]:
    """Describes a value by its parts, so that daveloop can mask the secrets among them."""
    kind = type(value)
    if issubclass(kind, enum.Enum):
        return {"literal": f"{kind.__name__}.{value._name_}"}
    if issubclass(kind, (str, bytes)):
        return describe_text(value)
    if issubclass(kind, pathlib.PurePath):
        return describe_text(pathlib.PurePath.__str__(value))
    if kind in (datetime.datetime, datetime.time) and type(value.tzinfo).__module__ not in ZONE_MODULES:
        return {"literal": f"{value.replace(tzinfo=None)!r} in a {type(value.tzinfo).__name__}"}
    if value is None or kind in (bool, int, float, complex, range) or kind.__module__ in VALUE_MODULES:
        return {"literal": repr(value)}
    if issubclass(kind, type):
        return {"literal": type.__repr__(value)}
    if depth >= MAX_DEPTH:
        return {"literal": f"<{kind.__name__}>"}
    for sequence in SEQUENCES:
        if issubclass(kind, sequence):
            items = [describe(item, depth + 1) for item in itertools.islice(sequence.__iter__(value), MAX_ITEMS)]
            return {"type": kind.__name__, "items": items, "length": sequence.__len__(value)}
    entries = value if issubclass(kind, dict) else attributes_of(value)
    first_entries = itertools.islice(dict.items(entries), MAX_ITEMS)
    fields = [[describe(key, MAX_DEPTH), describe(item, depth + 1)] for key, item in first_entries]
    return {"type": kind.__name__, "fields": fields, "length": dict.__len__(entries)}


def describe_text(value: Any) -> dict[str, object]:
    encoded = (
        str.encode(value, errors="replace") if issubclass(type(value), str) else bytes.__getitem__(value, slice(None))
    )
    if len(encoded) > MAX_TEXT_LENGTH:
        return {"literal": f"<{type(value).__name__} of {len(encoded)} bytes>"}
    return {"text": encoded.decode(errors="backslashreplace"), "is_bytes": issubclass(type(value), bytes)}


def attributes_of(value: object) -> dict[Any, Any]:
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return attributes if type(attributes) is dict else {}
