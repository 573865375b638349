"""The public headers, as a C or C++ program of someone else's meets them."""

import re
import shutil

import pytest
from support.programs import BUILD, ROOT, lacking, run

HEADERS = sorted((ROOT / "include" / "floeberg").glob("*.h"))
LANGUAGES = {"c": ["cc", "-std=c11"], "c++": ["c++", "-std=c++11"]}


def functions_of(header):
    return re.findall(r"^FLOE_API [^(;]*?(\w+)\(", header.read_text(), re.MULTILINE)


def symbols(*how):
    return {line.split()[-1] for line in run("nm", *how).stdout.decode().splitlines()}


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_a_header_stands_alone(header, language, tmp_path):
    compiler = LANGUAGES[language]
    if not shutil.which(compiler[0]):
        lacking(compiler[0])
    kinds = re.findall(r"^#define (FLOE_\w+)_INIT\b", header.read_text(), re.MULTILINE)
    source = f"#include <floeberg/{header.name}>\ntypedef void (*any)(void);\n"
    source += "".join(f"{kind.lower()} a_{kind} = {kind}_INIT;\n" for kind in kinds)
    source += "".join(f"any use_{name} = (any){name};\n" for name in functions_of(header))
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/include"]
    run(*compiler, *strict, "-x", language, "-c", "-", "-o", tmp_path / "user.o", input=source.encode())
    assert symbols("--undefined-only", tmp_path / "user.o") >= set(functions_of(header))


def test_the_library_exports_only_what_the_headers_declare():
    exported = symbols("--dynamic", "--defined-only", BUILD / "libfloeberg.so")
    declared = {name for header in HEADERS for name in functions_of(header)}
    assert "floe_store_open" in exported
    assert {name for name in exported if not name.startswith("_")} - declared == set()


def test_the_core_library_needs_no_libarchive():
    assert not [name for name in symbols("--dynamic", BUILD / "libfloeberg.so") if "archive_" in name]
    assert "floe_archive_unpacker" in symbols("--dynamic", "--defined-only", BUILD / "libfloeberg-archive.so")
