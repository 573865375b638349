"""A table of every type, and the labels that Arrow's values should become."""

import base64
import datetime as dt
import json
import math
import random
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa


def every_type(rows, seed=1):
    rng = random.Random(seed)

    def maybe(make):
        return lambda: None if rng.random() < 0.15 else make()

    def several(make):
        return maybe(lambda: [make() for _ in range(rng.choice([0, 1, 2, 9]))])

    def whole(low, high):
        return maybe(lambda: rng.choice([low, high, 7, rng.randint(low, high)]))

    def instant():
        return dt.datetime(1970, 1, 1) + dt.timedelta(milliseconds=rng.randint(-(2**40), 2**42))

    text = maybe(
        lambda: rng.choice(["", "cat", 'q"\\\n\0é', "a longer text, with one prefix "]) * rng.randrange(3)
    )
    real = maybe(lambda: rng.choice([0.0, -0.5, math.inf, math.nan, 2.0**-20, rng.random()]))
    small = whole(-5, 5)
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    points = maybe(lambda: {"x": small(), "tags": several(text)()})
    columns = {
        "flag": (pa.bool_(), maybe(lambda: rng.random() < 0.5)),
        **{
            f"i{n}": (pa.type_for_alias(f"int{n}"), whole(-(2 ** (n - 1)), 2 ** (n - 1) - 1))
            for n in (8, 16, 32, 64)
        },
        **{f"u{n}": (pa.type_for_alias(f"uint{n}"), whole(0, 2**n - 1)) for n in (8, 16, 32, 64)},
        "half": (pa.float16(), real),
        "single": (pa.float32(), real),
        "double": (pa.float64(), real),
        "price": (pa.decimal128(9, 2), maybe(lambda: Decimal(rng.randint(-999, 999)).scaleb(-2))),
        "huge": (pa.decimal256(70, 5), maybe(lambda: Decimal(f"{rng.randint(-(10**69), 10**69)}e-5"))),
        "text": (pa.string(), text),
        "blob": (pa.binary(), maybe(lambda: rng.randbytes(rng.randrange(5)))),
        "hash": (pa.binary(3), maybe(lambda: rng.randbytes(3))),
        "uuid": (pa.uuid(), maybe(lambda: rng.randbytes(16))),
        "day": (pa.date32(), maybe(lambda: instant().date())),
        "clock": (pa.time64("us"), maybe(lambda: instant().time())),
        **{f"at_{unit}": (pa.timestamp(unit), maybe(instant)) for unit in ("ms", "us", "ns")},
        "zoned": (pa.timestamp("us", "+09:00"), maybe(instant)),
        "nothing": (pa.null(), lambda: None),
        "vector": (pa.list_(pa.float32(), 3), lambda: [real(), real(), real()]),
        "grid": (pa.list_(pa.list_(pa.int64())), several(several(small))),
        "point": (point, points),
        "points": (pa.large_list(point), several(points)),
        "counts": (
            pa.map_(pa.string(), pa.int8()),
            maybe(lambda: [(k, small()) for k in "ab"[: rng.randrange(3)]]),
        ),
        "by_number": (pa.map_(pa.int32(), point), maybe(lambda: [(-1, points()), (2, points())])),
    }
    return pa.table(
        {name: pa.array([make() for _ in range(rows)], kind) for name, (kind, make) in columns.items()}
    )


def as_label(value, kind):
    """As `loads` gives it."""
    if value is None:
        return None
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return as_label(value, kind.value_type)
    if pa.types.is_map(kind):
        return {str(key): as_label(item, kind.item_type) for key, item in value}
    match value:
        case dict():
            return {key: as_label(item, kind.field(key).type) for key, item in value.items()}
        case list():
            return [as_label(item, kind.value_type) for item in value]
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case float():
            return Decimal(str(value if kind == pa.float64() else np.float32(value)))
        case bytes():
            return base64.b64encode(value).decode()
        case dt.datetime():
            utc = value.astimezone(dt.UTC) if value.tzinfo else value
            return dt.datetime.isoformat(utc.replace(tzinfo=None)) + "Z"
        case dt.time():
            return value.isoformat().rstrip("0") if value.microsecond else value.isoformat()
        case dt.date() | uuid.UUID():
            return str(value)
    return value


def labels_of(table):
    rows = [
        {key: as_label(value, table.schema.field(key).type) for key, value in row.items()}
        for row in table.to_pylist()
    ]
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


def loads(text):
    return json.loads(text, parse_float=Decimal)
