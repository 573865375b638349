"""DuckDB's extensions, for the tests and the benchmarks."""

from importlib.resources import files
from typing import Any


def load_iceberg(connection: Any, *others: str) -> Any:
    """From the packages that hold DuckDB's extensions, so that it downloads none."""
    connection.execute("set autoinstall_known_extensions = false")
    [version] = connection.execute("select version()").fetchone()
    for name in ("avro", "iceberg", *others):
        folder = files(f"duckdb_extension_{name}") / "extensions" / version
        connection.load_extension(str(folder / f"{name}.duckdb_extension"))
    return connection
