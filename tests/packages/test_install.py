"""What `make install` and the Debian package give a user, away from the checkout."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support.main_job import VERSION, run_main_job
from support.pages import examples_of, run_shell
from support.programs import BUILD, ROOT, lacking, run, sanitized

pytestmark = pytest.mark.skipif(sanitized(), reason="a sanitizer's build is not for installing")

# C and C++ alike.
PROGRAM = r"""
#include <floeberg/store.h>
#include <floeberg/unpack.h>
#include <stdio.h>

int main(void) {
    floe_store_options options = FLOE_STORE_OPTIONS_INIT;
    floe_store *store = NULL;
    floe_txn *txn = NULL;
    floe_error err;
    floe_view content = {(const uint8_t *)"packed", 6};
    uint8_t *data = NULL;
    size_t length;
    options.flags = FLOE_STORE_CREATE;
    if (floe_store_open("made", &options, &store, &err) || floe_txn_begin(store, NULL, &txn, &err) ||
        floe_txn_put(txn, "a", content, NULL, &err) || floe_txn_commit(txn, NULL, &err) ||
        floe_store_read(store, "a", &data, &length, &err))
        return fprintf(stderr, "%s\n", err.message);
    printf("%s by %s\n", (const char *)data, floe_version());
    floe_free(data);
    floe_txn_free(txn);
    floe_store_close(store);
    return !floe_archive_unpacker();
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user {language})
find_package(floeberg 1.0 REQUIRED)
add_executable(user user.{extension})
target_link_libraries(user floeberg::floeberg floeberg::archive)
"""
LANGUAGES = pytest.mark.parametrize(
    ("language", "extension", "compiler"), [("C", "c", "cc"), ("CXX", "cpp", "c++")]
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed, and then moved."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", "--component", "Unspecified")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def libraries(prefix):
    return next(prefix.rglob("libfloeberg.so")).parent


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words(*command, **options):
    return run(*command, **options).stdout.decode().split()


def check_program(program):
    assert words(program) == ["packed", "by", VERSION]


def test_the_installed_command_does_the_main_job_and_has_its_manual(prefix, tmp_path):
    run_main_job(prefix / "bin/floeberg", tmp_path)
    assert b"floeberg add" in (prefix / "share/doc/floeberg/README.md").read_bytes()
    assert (prefix / "share/man/man1/floeberg.1").read_bytes() == run(prefix / "bin/floeberg", "man").stdout


@LANGUAGES
def test_pkg_config_finds_the_libraries(libraries, monkeypatch, language, extension, compiler):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(libraries / "pkgconfig"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    Path(f"user.{extension}").write_text(PROGRAM)
    assert words("pkg-config", "--modversion", "floeberg") == [VERSION]
    run(
        compiler,
        f"user.{extension}",
        "-o",
        "user",
        *words("pkg-config", "--cflags", "--libs", "floeberg-archive"),
    )
    check_program("./user")
    assert "[libfloeberg.so.1]" in words("readelf", "--dynamic", "user")


def test_the_static_libraries_link_with_what_pkg_config_names(libraries, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(libraries / "pkgconfig"))
    Path("user.c").write_text(PROGRAM)
    needs = run("pkg-config", "--print-requires-private", "floeberg", "floeberg-archive").stdout.splitlines()
    assert b"libcurl >= 7.80" in needs
    assert "-lroaring" in words("pkg-config", "--static", "--libs", "floeberg")
    ours = libraries / "libfloeberg-archive.a", libraries / "libfloeberg.a", "-lroaring", "-pthread"
    flags = words("pkg-config", "--cflags", "floeberg") + words("pkg-config", "--libs", *needs)
    run("cc", "user.c", "-o", "user", *ours, *flags)
    check_program("./user")


@LANGUAGES
def test_cmake_finds_the_libraries(prefix, language, extension, compiler):
    Path(f"user.{extension}").write_text(PROGRAM)
    Path("CMakeLists.txt").write_text(PROJECT.format(language=language, extension=extension))
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    check_program("out/user")


def test_the_manuals_two_ways_to_link(prefix, libraries, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(libraries / "pkgconfig"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    Path("app.c").write_bytes((ROOT / "examples/store.c").read_bytes())
    run_shell(examples_of("docs/install.md", "sh"))
    [linking] = examples_of("docs/install.md", "cmake")
    start = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app app.c)\n"
    Path("CMakeLists.txt").write_text(start + linking.text)
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    assert words("./a.out", "one")[-2:] == words("out/app", "two")[-2:] == ["woof", "woof"]


def test_the_libraries_export_the_listed_symbols_and_the_headers_declare_them(libraries):
    exported = [
        f"{library} {symbol}"
        for library in ("floeberg", "floeberg-archive")
        for symbol in words(
            "nm", "-D", "--defined-only", "--format=just-symbols", libraries / f"lib{library}.so"
        )
    ]
    assert sorted(exported) == Path(__file__).with_name("symbols.txt").read_text().splitlines()
    headers = "".join(header.read_text() for header in (ROOT / "include/floeberg").iterdir())
    declared = re.findall(r"^FLOE_API [^(;]*?(\w+)\(", headers, re.MULTILINE)
    assert sorted(declared) == sorted(line.split()[1] for line in exported)


def test_the_debian_package_names_its_needs_and_does_the_main_job(tmp_path):
    if not shutil.which("dpkg-shlibdeps"):
        lacking("dpkg-dev")
    # Makefiles would check the whole build first, under the feet of other tests.
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, "-D", "CPACK_CMAKE_GENERATOR=Ninja")
    (package,) = tmp_path.glob(f"floeberg_{VERSION}_*.deb")
    needs = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in needs for name in (b"libarchive", b"libcurl", b"liblzma", b"libroaring"))
    run("dpkg-deb", "--extract", package, "root")
    assert os.listdir("root") == ["usr"]
    assert len(list(Path("root").rglob("libfloeberg.so.1"))) == 1
    run_main_job(tmp_path / "root/usr/bin/floeberg", tmp_path)
