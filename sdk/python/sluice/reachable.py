"""Walks what a user's object holds."""

from __future__ import annotations

import contextlib
import functools
import logging
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

DEPTH = 8
# A longer collection is data, such as a list of samples.
MOST_ITEMS = 100
COLLECTIONS = (dict, list, tuple, deque)
# Their functions and classes hold nothing of the user's, and much else.
LIBRARIES = ("builtins", "torch", "numpy", "transformers", "typing")


def _is_users(definition: Any) -> bool:
    return str(definition.__module__).partition(".")[0] not in LIBRARIES


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def variables_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Those of the enclosing functions that have a value."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # noqa: PERF203
            continue


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, COLLECTIONS) and len(value) <= MOST_ITEMS:
        # Other keys, such as a hook's number or an id(), may differ between two copies of an object.
        for place, (key, part) in enumerate(value.items() if isinstance(value, Mapping) else enumerate(value)):
            yield f"[{key if isinstance(key, str) else place!r}]", part
    if isinstance(value, FunctionType):
        if _is_users(value):
            scope = value.__globals__
            named = [(name, scope[name]) for name in _names_in(value.__code__) if name in scope]
            for name, part in (*variables_of(value), *named, *vars(value).items()):
                yield f", which uses {name}", part
    elif isinstance(value, MethodType):
        yield from (("", value.__func__), ("", value.__self__))
    elif isinstance(value, functools.partial):
        yield from ((".func", value.func), (".args", value.args), (".keywords", value.keywords))
    elif isinstance(value, type):
        for own in filter(_is_users, value.__mro__):
            yield from ((f".{name}", part) for name, part in vars(own).items() if name != "__slotnames__")
    elif not isinstance(value, ModuleType | logging.Logger):
        with contextlib.suppress(AttributeError):  # vars would ask the object's own __getattr__
            yield from [(f".{name}", part) for name, part in object.__getattribute__(value, "__dict__").items()]
        yield "", type(value)


def reachable(roots: Mapping[str, object]) -> Iterator[tuple[str, Any]]:
    """With a path to each: attributes, items, and the variables that methods and functions use. It calls none."""
    waiting = deque((path, root, 0) for path, root in roots.items())
    seen = {}
    while waiting:
        path, value, depth = waiting.popleft()
        if type(value) in weakref.ProxyTypes:  # whose object may have gone
            continue
        if isinstance(value, int | float | str | bytes | None):
            yield path, value
        elif id(value) not in seen:
            seen[id(value)] = value
            yield path, value
            if depth < DEPTH:
                waiting += [(path + step, part, depth + 1) for step, part in _parts(value)]
