"""What it takes to open a store, here or in another process."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from . import _core
from ._values import StrPath, wrong_type

_TEXT_OPTIONS = ("endpoint", "region", "access_key_id", "secret_access_key", "session_token", "profile")
_ADDRESSINGS = ("auto", "path", "virtual")


class StorageOptions(TypedDict, total=False):
    """What is left out comes from the AWS_* variables and the profile."""

    endpoint: str | None
    region: str | None
    access_key_id: str | None
    secret_access_key: str | None
    session_token: str | None
    profile: str | None
    addressing: Literal["auto", "path", "virtual"]
    anonymous: bool
    single_writer: bool


def checked_storage_options(options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Its messages never show a value, which may be a secret."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise wrong_type("storage_options", "a mapping", options)
    for key, value in options.items():
        if key not in StorageOptions.__annotations__:
            known = ", ".join(StorageOptions.__annotations__)
            raise ValueError(f"storage_options has no key {key!r}; its keys are {known}")
        wanted = str if key in (*_TEXT_OPTIONS, "addressing") else bool
        if value is not None and not isinstance(value, wanted):
            raise wrong_type(f"storage_options[{key!r}]", f"a {wanted.__name__}", value)
    if options.get("addressing") not in (None, *_ADDRESSINGS):
        raise ValueError(f"storage_options['addressing'] must be one of {', '.join(_ADDRESSINGS)}")
    return dict(options)


def checked_cache_dir(folder: StrPath | None) -> bytes:
    """Absolute, since a process that unpickles a store may be in another folder."""
    if folder is None or folder in ("", "off"):
        return os.fsencode(folder or "")
    return os.path.abspath(os.fsencode(folder))


@dataclasses.dataclass(frozen=True)
class Settings:
    url: str
    storage_options: dict[str, Any] = dataclasses.field(repr=False)
    cache_dir: bytes
    cache_size: str | None
    memory_budget: int
    threads: int
    author: str | None = None

    @classmethod
    def checked(
        cls,
        url: StrPath,
        storage_options: Mapping[str, Any] | None,
        cache_dir: StrPath | None,
        cache_size: int | str | None,
        memory_budget: int | None,
        threads: int | None,
        author: str | None,
    ) -> "Settings":
        """From the arguments of `floeberg.open`."""
        if author is not None and not isinstance(author, str):
            raise wrong_type("author", "a str", author)
        return cls(
            os.fsdecode(url),
            checked_storage_options(storage_options),
            checked_cache_dir(cache_dir),
            None if cache_size is None else str(cache_size),
            0 if memory_budget is None else memory_budget,
            0 if threads is None else threads,
            author,
        )

    def arguments(self, at: str | None = None, create: bool = False) -> tuple[Any, ...]:
        """As the extension takes them."""
        options = self.storage_options
        addressing = _ADDRESSINGS.index(options.get("addressing") or "auto")
        return (
            os.fsencode(self.url),
            at,
            create,
            bool(options.get("single_writer")),
            self.cache_dir,
            self.cache_size,
            self.memory_budget,
            self.threads,
            self.author,
            (*map(options.get, _TEXT_OPTIONS), addressing, bool(options.get("anonymous"))),
        )

    def open(self, files: _core.Files, at: str | None, create: bool = False) -> None:
        """Gives `files` a newly opened store."""
        _core.open_store(files, self.arguments(at, create))
