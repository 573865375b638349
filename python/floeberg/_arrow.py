"""Files as a table, for whatever speaks Arrow's PyCapsule interface."""

from collections.abc import Callable


class ArrowStream:
    """From `to_arrow`. Give it to `pyarrow.table`, `polars.DataFrame` or `pandas.DataFrame.from_arrow`, or
    name it in DuckDB's SQL. Each use starts at the first row, and all are of one version.
    """

    def __init__(self, start: Callable[[], object]) -> None:
        start()  # so that a wrong argument is refused here, and not inside the consumer
        self._start = start

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._start()
