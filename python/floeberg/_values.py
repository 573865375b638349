"""Converts between Python's values and the library's."""

import json
import math
import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal, TypeAlias

Compress: TypeAlias = Literal["auto", "none"]
StrPath: TypeAlias = str | os.PathLike[str]
Ref: TypeAlias = int | str | datetime
Prefer: TypeAlias = Literal["ours", "theirs"]
Attributes: TypeAlias = Mapping[str, Any]
Where: TypeAlias = Mapping[str, str | int | float | bool | date | None]
Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def compresses(compress: Compress) -> bool:
    if compress not in ("auto", "none"):
        raise ValueError(f"compress must be 'auto' or 'none', not {compress!r}")
    return compress == "auto"


def column_type(type: str | None, delete: bool) -> str | None:
    if delete == (type is not None):
        raise ValueError("give a type, such as 'double' or 'float[]', or else delete=True")
    return type


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def time_of(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def microseconds_of(time: datetime) -> int:
    """A naive time is local, as elsewhere in Python."""
    if not isinstance(time, datetime):
        raise wrong_type("a time", "a datetime", time)
    return ((time if time.tzinfo else time.astimezone()) - _EPOCH) // _MICROSECOND


def ref_text(ref: Ref) -> str:
    if isinstance(ref, str):
        return ref
    if isinstance(ref, datetime):
        return ref.astimezone(UTC).isoformat()
    if isinstance(ref, bool) or not hasattr(ref, "__index__"):
        raise wrong_type("a reference", "a version, a name or a datetime", ref)
    if ref < 0:
        raise ValueError(f"a version is not negative: {ref}")
    return str(operator.index(ref))


def one_or_many(paths: StrPath | Iterable[StrPath]) -> Iterable[StrPath]:
    return [paths] if isinstance(paths, str | bytes | os.PathLike) else iter(paths)


def _plain(value: Any) -> Any:
    """NumPy's and PyTorch's numbers and arrays are common as labels. A naive time is UTC, as in a frame."""
    if isinstance(value, date) and value != value:
        raise ValueError("an attribute cannot be NaT: give None for no value")
    if isinstance(value, datetime):
        value = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, date):
        return value.isoformat()
    if not hasattr(value, "tolist"):
        raise wrong_type("an attribute", "something that JSON can hold", value)
    return value.tolist()


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode


def _checked_mapping(name: str, mapping: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(mapping, Mapping):
        raise wrong_type(name, "a mapping", mapping)
    for key in mapping:
        if not isinstance(key, str):
            raise wrong_type(f"a key of {name}", "a str", key)
    return dict(mapping)


def attributes_json(attributes: Attributes) -> str:
    return _encode(_checked_mapping("attributes", attributes))


def preferred_sides(prefer: Prefer | None) -> tuple[bool, bool]:
    if prefer not in (None, "ours", "theirs"):
        raise ValueError(f"prefer must be 'ours' or 'theirs', not {prefer!r}")
    return prefer == "ours", prefer == "theirs"


def condition_texts(where: Where | None) -> list[str]:
    """Keys and values in turn, each value as the text that the library compares."""
    texts = []
    for key, value in ({} if where is None else _checked_mapping("where", where)).items():
        if isinstance(value, date):
            value = _plain(value)
        text = value if isinstance(value, str) else _encode(value)
        if not isinstance(value, str) and text[0] in "[{":
            raise wrong_type(f"where[{key!r}]", "a str, a number, a bool or None", value)
        texts += [key, text]
    return texts


def _check_zone(time: datetime, filter: str) -> None:
    """A naive time is UTC as a label, but local as a file's time."""
    if (
        not time.tzinfo
        and re.search(r"(?<![\w.])modified\b", filter)
        and datetime.combine(time.date(), time.time()).astimezone().utcoffset()
    ):
        raise ValueError(
            f"the parameter {time} needs a time zone in a filter on modified: use its astimezone()"
        )


def _parameter(value: Any, filter: str) -> Any:
    """JSON has no infinity, but text that spells a number compares as one. NaN is null, as in a column."""
    if hasattr(value, "tolist"):
        is_time = getattr(getattr(value, "dtype", None), "kind", None) == "M"
        value = (value.astype("datetime64[us]") if is_time else value).tolist()  # nanoseconds give an int
    if isinstance(value, float | date) and value != value:
        return None
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if isinstance(value, datetime):
        _check_zone(value, filter)
    if value is None or isinstance(value, str | int | float | date):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bytes | bytearray | Mapping) or not isinstance(value, Iterable):
        raise wrong_type("a parameter", "a str, a number, a bool, a time, None or a list of those", value)
    return [_parameter(each, filter) for each in value]


def filter_texts(filter: str | None, parameters: Parameters | None) -> tuple[str, str | None] | None:
    """A filter, and its parameters as JSON."""
    if filter is None and parameters is None:
        return None
    if not isinstance(filter, str):
        raise wrong_type("filter", "a str with a SQL condition", filter)
    if parameters is None:
        return filter, None
    if isinstance(parameters, Mapping):
        named = _checked_mapping("parameters", parameters)
        return filter, _encode({name: _parameter(value, filter) for name, value in named.items()})
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence):
        raise wrong_type("parameters", "a list or a mapping", parameters)
    return filter, _encode([_parameter(value, filter) for value in parameters])
