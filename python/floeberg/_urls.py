"""The part of a floeberg:// URL that names a store and a version.

It is the first part of the path, as a bucket is in an s3:// URL: the store's location, its identity, and
names and values of options, with commas between them. fsspec's caches and Hugging Face go by paths without
the protocol, so it has to stay on them. Everything in it is percent-encoded, which leaves nothing that a
glob, a chain of URLs or a reader of Hive's partitions would act on.
"""

import re
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ._store import Store

_ROOT = re.compile(r"((?:%2F|\w+%3A%2F%2F)[^/,]*,\d+-[0-9a-f]+(?:,\w+,[^/,]*)*)(?:/|\Z)")
# What it takes to find a store. Credentials are never among them.
_OPTIONS = ("endpoint", "region", "profile", "addressing", "anonymous")


class Root(NamedTuple):
    location: str
    identity: str
    storage_options: dict[str, Any]


def root_of(store: Store) -> str:
    parts = [store.url, store._identity]
    for name in () if store.url.startswith("/") else _OPTIONS:
        if value := store._settings.storage_options.get(name):
            parts += [name, re.sub(r"^(\w+://)?.*@", r"\1", value) if name == "endpoint" else str(value)]
    return ",".join(quote(part, safe="", errors="surrogateescape") for part in parts)


def parse_root(root: str) -> Root:
    location, identity, *rest = (unquote(part, errors="surrogateescape") for part in root.split(","))
    options: dict[str, Any] = dict(zip(rest[::2], rest[1::2], strict=True))
    if unknown := options.keys() - _OPTIONS:
        raise ValueError(f"a floeberg:// URL cannot have the option {min(unknown)!r}")
    if "anonymous" in options:
        options["anonymous"] = options["anonymous"] == "True"
    return Root(location, identity, options)


def split_root(path: str) -> tuple[str, str]:
    """The root, which is empty for a plain path, and the path in the store."""
    match = _ROOT.match(path)
    return (match[1], path[match.end() :]) if match else ("", path)


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


class Match(str):
    """A path that a pattern has matched. With the protocol put before it, it names its store and version.

    That is how Hugging Face makes the URLs of data files. It then keeps downloads by URL alone, and would
    give the first store's bytes for a plain URL for ever.
    """

    root = ""

    def __radd__(self, before: str) -> str:
        return "".join([before, join(self.root, self) if before == "floeberg://" else self])
