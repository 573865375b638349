"""The dict of an entry whose heavy columns, such as embeddings, have yet to be fetched."""

import json
from collections.abc import Callable
from typing import Any

from . import _core


class _Unfetched:
    """Stands for a value, so that C code which reads the dict directly fails instead of missing the key."""

    def __repr__(self) -> str:
        return "<not fetched: pass dict(entry.attributes)>"


_UNFETCHED = _Unfetched()


class LazyAttributes(dict[str, Any]):
    """Reading any other key fetches nothing. Whatever looks at all keys fetches first."""

    __slots__ = ("_entry",)
    _entry: _core.Entry | None

    def _fetch(self) -> None:
        entry = getattr(self, "_entry", None)  # copy and dataclasses make one without it
        if entry is None:
            return
        whole = entry._whole_attributes()
        for key, value in [*dict.items(self)]:
            if value is _UNFETCHED and key in whole:
                dict.__setitem__(self, key, whole[key])
            elif value is _UNFETCHED:
                dict.pop(self, key, None)
        self._entry = None

    def _fetch_key(self, key: Any) -> None:
        if dict.get(self, key) is _UNFETCHED:
            self._fetch()

    def __getitem__(self, key: str) -> Any:
        self._fetch_key(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        self._fetch_key(key)
        return super().get(key, default)

    def __contains__(self, key: object) -> bool:
        self._fetch_key(key)
        return super().__contains__(key)

    def __bool__(self) -> bool:
        return any(value is not _UNFETCHED for value in dict.values(self)) or len(self) > 0

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)


def _after_fetching(name: str) -> Callable[..., Any]:
    def method(self: LazyAttributes, *args: Any, **keywords: Any) -> Any:
        for one in (self, *args):
            if isinstance(one, LazyAttributes):
                one._fetch()
        return getattr(dict, name)(self, *args, **keywords)

    return method


for _name in (
    *("__eq__", "__ne__", "__iter__", "__reversed__", "__len__", "__repr__", "__or__", "__ror__"),
    *("__delitem__", "copy", "items", "keys", "values", "pop", "popitem", "setdefault"),
):
    setattr(LazyAttributes, _name, _after_fetching(_name))


def lazy(light: str, entry: _core.Entry) -> LazyAttributes:
    """In `light`, the key of a heavy column is null. Fetching settles which nulls are real."""
    attributes = LazyAttributes(
        (key, _UNFETCHED if value is None else value) for key, value in json.loads(light).items()
    )
    attributes._entry = entry
    return attributes
