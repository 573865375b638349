"""What the library leaves to the program that it runs in: its signal handlers and its descriptors."""

import os
import resource
import shutil
from pathlib import Path

import pytest
from support.programs import lacking
from support.samples import fill, noise, python

import floeberg

CUT_AFTER_A_READ = """
    import ctypes, os, pathlib, sys, warnings
    import floeberg

    def handler():
        action = ctypes.create_string_buffer(256)
        assert ctypes.CDLL(None).sigaction(7, None, action) == 0  # SIGBUS
        return action.raw[:8]

    def take_over():
        {take_over}

    url, folder = sys.argv[1:3]
    before = handler()
    store = floeberg.open(url)
    names = [entry.path for entry in store.list()]
    first = store.read(names[0])
    assert handler() == before
    take_over()
    theirs = handler()
    assert theirs != before
    assert floeberg.open(url).read(names[0]) == first
    for path in pathlib.Path(url, folder).iterdir():
        path.chmod(0o644)
        os.truncate(path, 10)
    warnings.simplefilter("ignore")
    for read in (lambda: store.read(names[-1]), lambda: store.read_many(names), lambda: list(store.scan())):
        try:
            print(len(read()))
        except floeberg.CorruptError:
            print("damaged")
    assert handler() == theirs
"""
FAULTHANDLER = "import faulthandler; faulthandler.enable()"
# JavaVMInitArgs: JNI 1.8, and no options.
JVM = (
    "vm, env, options = ctypes.c_void_p(), ctypes.c_void_p(), (ctypes.c_int64 * 3)(0x10008); "
    "create = ctypes.CDLL(sys.argv[3]).JNI_CreateJavaVM; "
    "assert create(ctypes.byref(vm), ctypes.byref(env), options) == 0"
)


@pytest.mark.parametrize("take_over", [FAULTHANDLER, JVM], ids=["faulthandler", "jvm"])
@pytest.mark.parametrize(
    ("folder", "told"), [("packs", ["damaged"] * 3), ("_index", ["100", "2000", "2000"])]
)
def test_a_cut_object_is_no_signal_whoever_handles_sigbus(tmp_path, take_over, folder, told):
    library = Path(os.path.realpath(shutil.which("java") or "/")).parent.parent / "lib/server/libjvm.so"
    if take_over is JVM and not library.exists():
        lacking("Java")
    fill(floeberg.open(tmp_path / "store", create=True), {f"{n:04}": noise(100, n) for n in range(2000)})
    program = CUT_AFTER_A_READ.format(take_over=take_over)
    assert python(program, tmp_path / "store", folder, library, cwd=tmp_path).split() == told


def test_open_packs_take_at_most_a_quarter_of_the_descriptors(tmp_path):
    with floeberg.open(tmp_path, create=True) as store:
        for n in range(20):
            fill(store, {str(n): b"%d" % n})
    program = """
        import os, sys
        import floeberg

        before = len(os.listdir("/proc/self/fd"))
        stores = [floeberg.open(sys.argv[1]) for _ in range(3)]
        for store in stores:
            assert [store.read(str(n)) for n in range(20)] == [b"%d" % n for n in range(20)]
            assert sorted(int(data) for _, data in store.scan()) == list(range(20))
        print(len(os.listdir("/proc/self/fd")) - before)
        for store in stores:
            store.close()
        print(len(os.listdir("/proc/self/fd")) - before)
    """
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))}
    assert python(program, tmp_path, **limit).split() == ["10", "0"]
