"""A build has every feature, or stops and names the library, unless that part was turned off."""

import json
import os
import shutil

import pytest
from support.command import write_tree
from support.programs import ROOT, run

PARTS = [("FLOEBERG_ARCHIVES", "libarchive", "libarchive-dev"), ("FLOEBERG_MOUNT", "fuse3", "libfuse3-dev")]


def without(folder, *libraries):
    """An environment whose pkg-config does not find them."""
    patterns = "|".join(f"*{library}*" for library in libraries)
    script = f'#!/bin/sh\ncase "$*" in {patterns}) exit 1 ;; esac\nexec {shutil.which("pkg-config")} "$@"\n'
    finder = write_tree(folder / "bin", {"pkg-config": script.encode()}) / "pkg-config"
    finder.chmod(0o755)
    return {**os.environ, "PATH": f"{finder.parent}:{os.environ['PATH']}", "CMAKE_FLAGS": ""}


@pytest.mark.parametrize(("option", "library", "package"), PARTS)
def test_setup_asks_for_a_part_unless_it_is_off(tmp_path, option, library, package):
    env = without(tmp_path, library)
    said = run(ROOT / "scripts/setup", "--check", "build", env=env, status=1).stderr.decode()
    assert (package if shutil.which("apt-get") else package.removesuffix("-dev").rstrip("3")) in said
    run(ROOT / "scripts/setup", "--check", "build", env={**env, "CMAKE_FLAGS": f"-DA=1 -D{option}=OFF"})


@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.large)])
def test_so_does_cmake(tmp_path, whole):
    env, build = without(tmp_path, "libarchive", "fuse3"), tmp_path / "build"
    words = ["cmake", "-S", ROOT, "-B", build, "-DFLOEBERG_WERROR=ON", "-DFLOEBERG_PYTHON=OFF"]
    for option, _, package in PARTS:
        said = run(*words, env=env, status=1).stderr.decode()
        assert package in said and f"-D{option}=OFF" in said
        words.append(f"-D{option}=OFF")
    run(*words, "-DCMAKE_BUILD_TYPE=Debug", env=env)
    steps = json.loads((build / "compile_commands.json").read_text())
    [step] = [step for step in steps if "/src/cli/mount" in step["file"]]
    run("sh", "-c", step["command"], cwd=step["directory"])
    assert b" T cli_serve" in run("nm", *build.rglob("mount.c.o")).stdout
    if not whole:
        return
    run("cmake", "--build", build, "--target", "floeberg", env=env)
    command, store, source = build / "floeberg", tmp_path / "store", write_tree(tmp_path / "in", {"a": b"1"})
    run(command, "add", store, source)
    assert run(command, "cat", store, "a").stdout == b"1"
    assert b"built without libarchive" in run(command, "add", store, source, "--unpack", status=1).stderr
    empty = write_tree(tmp_path / "empty", {})
    assert b"built without libfuse" in run(command, "mount", store, empty, status=1).stderr
