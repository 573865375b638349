"""Runs floeberg beside its peers, checks every result, and prints a table for each section.

`make bench` installs the peers and calls this. A full run needs 15 GB in TMPDIR. A missed target is marked
and is no failure; a wrong result is.
"""

import argparse
import dataclasses
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from suite import chart, curate, libraries, local, network, report, s3_blob, s3_files, scale, stored
from suite.race import BenchmarkError
from suite.results import Section
from suite.setting import SIZES

SECTIONS = {
    "s3": s3_files,
    "blob": s3_blob,
    "curate": curate,
    "stored": stored,
    "local": local,
    "libraries": libraries,
    "scale": scale,
}


def isolate(scratch: Path) -> None:
    """No contender sees the user's credentials, settings or hot tier."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FLOEBERG_CACHE_", "FLOEBERG_S3_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        FLOEBERG_CACHE_DIR=str(scratch / "cache"),
        HOME=str(scratch),
        LANCE_LOG="error",
        NO_PROXY="127.0.0.1",
        no_proxy="127.0.0.1",
    )


def measure(args: argparse.Namespace, scratch: Path) -> list[Section]:
    size, sections = SIZES[args.size], []
    isolate(scratch)
    for key in args.section or SECTIONS:
        folder = scratch / key
        folder.mkdir()
        sections.append(section := Section(SECTIONS[key].title(size)))
        print(report.heading(section.title), flush=True)
        with network.serve() as served:
            for row in SECTIONS[key].rows(size, folder, served, lambda title: bool(args.rows.search(title))):
                section.rows.append(row)
                print(report.lines(row), flush=True)
        shutil.rmtree(folder)
    return sections


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="full")
    parser.add_argument(
        "--section", choices=SECTIONS, action="append", help="run only this one; may be repeated"
    )
    parser.add_argument("--rows", type=re.compile, default="", metavar="REGEX", help="run only matching rows")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures of every round")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write an SVG chart")
    args = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory(prefix="floeberg-bench-") as scratch:
            sections = measure(args, Path(scratch))
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    if args.json:
        args.json.write_text(json.dumps([dataclasses.asdict(section) for section in sections]))
    if args.chart:
        args.chart.write_text(chart.draw(sections))


if __name__ == "__main__":
    main()
