"""Open files: that they act as io.BytesIO does, and that other libraries take them."""

import gc
import io
import pickle
import tarfile
import zipfile

import av
import numpy
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from PIL import Image
from support.samples import fill, noise, spending

import floeberg

MIB = 1 << 20
CONTENTS = {
    "empty": b"",
    "byte": b"\n",
    "lines": b"".join(b"x" * (n * n % 701) + b"\n" for n in range(300)) + b"no end",
    "one line": b"y" * 70_000,
    "long": noise(300_000),
    "longer than a request": noise(9 * MIB + 5),
}
sizes = st.integers(0, 20) | st.integers(0, 100_000) | st.integers(0, 3 * MIB)
limits = sizes | st.sampled_from([None, -1, -5])
buffer_sizes = st.none() | sizes


class SameAsBytesIO(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.store = store

    @initialize(path=st.sampled_from(list(CONTENTS)), buffer_size=buffer_sizes)
    def open(self, path, buffer_size):
        self.content = CONTENTS[path]
        self.file, self.model = self.store.open(path, buffer_size), io.BytesIO(self.content)

    @rule(method=st.sampled_from(["read", "read1", "readline"]), size=limits)
    def read(self, method, size):
        assert getattr(self.file, method)(size) == getattr(self.model, method)(size)

    @rule(method=st.sampled_from(["readinto", "readinto1"]), size=sizes)
    def read_into(self, method, size):
        ours, theirs = bytearray(size), bytearray(size)
        assert (getattr(self.file, method)(ours), ours) == (self.model.readinto(theirs), theirs)

    @rule()
    def iterate(self):
        assert next(self.file, None) == next(self.model, None)

    @rule(whence=st.sampled_from([io.SEEK_SET, io.SEEK_CUR, io.SEEK_END]), distance=sizes, back=st.booleans())
    def seek(self, whence, distance, back):
        offset = -distance if back else distance
        if [0, self.model.tell(), len(self.content)][whence] + offset >= 0:
            assert self.file.seek(offset, whence) == self.model.seek(offset, whence)
        else:  # as a real file does; BytesIO goes to 0 from the cursor or the end
            with pytest.raises(ValueError):
                self.file.seek(offset, whence)

    @rule(size=buffer_sizes)
    def set_buffer_size(self, size):
        self.file.set_buffer_size(size)

    @rule(wishes=st.lists(st.tuples(sizes, sizes), min_size=1, max_size=4))
    def read_ranges(self, wishes):
        spans = [range(len(self.content))[offset : offset + length] for offset, length in wishes]
        ranges = [(span.start, len(span)) for span in spans]
        expected = [self.content[span.start : span.stop] for span in spans]
        assert (self.file.read_ranges(ranges), self.file.read_range(*ranges[0])) == (expected, expected[0])

    @invariant()
    def cursors_agree(self):
        assert self.file.tell() == self.model.tell()


def test_a_file_acts_as_bytes_in_memory_do_with_any_buffer_size(url):
    store = fill(floeberg.open(url, create=True), CONTENTS)
    examples = 20 if url.startswith("s3:") else 80
    run_state_machine_as_test(
        lambda: SameAsBytesIO(store),
        settings=settings(
            max_examples=examples, stateful_step_count=25, deadline=None, derandomize=True, database=None
        ),
    )


def test_it_is_a_read_only_binary_file(store):
    with store.open("cats/0.jpg") as file:
        assert isinstance(file, io.BufferedIOBase)
        assert (file.name, file.mode, file.size) == ("cats/0.jpg", "rb", 4)
        assert (file.readable(), file.seekable(), file.writable(), file.isatty()) == (
            True,
            True,
            False,
            False,
        )
        for use in (file.fileno, file.detach, file.truncate, lambda: file.write(b"x")):
            with pytest.raises(io.UnsupportedOperation):
                use()
        assert (file.seek(100), file.read(), file.tell()) == (100, b"", 100)
    assert file.closed


@pytest.mark.parametrize(
    ("use", "kind"),
    [
        (lambda file: file.seek(-1), ValueError),
        (lambda file: file.seek(0, 7), ValueError),
        (lambda file: file.seek(2**63 - 1, io.SEEK_CUR), ValueError),
        (lambda file: file.seek(2**64), OverflowError),
        (lambda file: file.seek(1.0), TypeError),
        (lambda file: file.read("1"), TypeError),
        (lambda file: file.readinto(b"read-only"), TypeError),
        (lambda file: file.readinto(memoryview(bytearray(2)).toreadonly()), TypeError),
        (lambda file: file.read_range(3, 2), ValueError),
        (lambda file: file.read_range(0, 2**63), ValueError),
        (lambda file: file.read_range(-1, 1), ValueError),
        (lambda file: file.read_ranges([1, 2]), TypeError),
        (lambda file: file.set_buffer_size(-1), ValueError),
        (pickle.dumps, TypeError),
    ],
)
def test_a_bad_call_leaves_the_cursor_alone(store, use, kind):
    file = store.open("cats/0.jpg")
    file.read(1)
    with pytest.raises(kind):
        use(file)
    assert file.read() == b"ero"


def test_a_closed_file_refuses_every_use(store):
    file = store.open("cats/0.jpg")
    file.close()
    file.close()
    for use in (
        *(file.read, file.read1, file.readline, file.readlines, file.tell, file.readable, file.__enter__),
        lambda: file.readinto(bytearray(1)),
        lambda: file.seek(0),
        lambda: file.read_range(0, 1),
        lambda: file.read_ranges([]),
        lambda: file.set_buffer_size(0),
    ):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_a_file_keeps_its_store_alive(store):
    file = floeberg.open(store.url).open("cats/0.jpg")
    gc.collect()
    assert file.read() == b"zero"


def test_small_reads_fetch_their_blocks_or_their_page_once(s3):
    store = fill(floeberg.open(s3.url, create=True), CONTENTS)
    last_block = len(CONTENTS["long"]) % 8192
    # The first handle also fetches the block checksums, which the hot tier then has.
    for buffer_size, requests, head in ((None, 3, 32768), (0, 2, 8192)):
        with store.open("long", buffer_size) as file, spending(store) as spent:
            assert b"".join(file.read(100) for _ in range(10)) == CONTENTS["long"][:1000]
            assert file.read_range(file.size - 8, 8) == CONTENTS["long"][-8:]
        assert spent["requests"] == requests
        assert 0 <= spent["bytes_read"] - head - last_block <= (requests - 2) * 8192
    with store.open("lines") as file, spending(store) as spent:
        assert file.readlines() == CONTENTS["lines"].splitlines(keepends=True)
    assert spent["requests"] == 1
    assert spent["bytes_read"] < len(CONTENTS["lines"]) / 10


def test_the_buffer_size_decides_what_is_read_ahead(s3):
    store = fill(floeberg.open(s3.url, create=True), {"big": noise(9 << 20)})
    requests = []
    for buffer_size in (None, 0):
        with store.open("big", buffer_size) as file, spending(store) as spent:
            while file.read(1 << 17):
                pass
        assert file.size <= spent["bytes_read"] <= file.size + file.size // 1024  # with block checksums
        requests.append(spent["requests"])
    assert 4 * requests[0] < requests[1] == 72


@pytest.fixture
def stored(url):
    """Puts in a store what a function writes, and opens that."""

    def put_and_open(write):
        buffer = io.BytesIO()
        write(buffer)
        return fill(floeberg.open(url, create=True), {"file": buffer.getvalue()}).open("file")

    return put_and_open


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_pillow_decodes_an_image(stored, kind):
    image = Image.frombytes("RGB", (300, 200), noise(180_000))
    options = {"compression": "tiff_lzw"} if kind == "TIFF" else {}  # that decoder asks for a descriptor
    assert Image.open(stored(lambda file: image.save(file, kind, **options))).tobytes() == image.tobytes()


def test_pyav_decodes_and_seeks_in_a_video(stored):
    def write(file):
        with av.open(file, "w", format="mp4") as video:
            stream = video.add_stream("mpeg4", rate=10, width=64, height=48, options={"g": "5"})
            for number in range(30):
                frame = av.VideoFrame.from_ndarray(numpy.full((48, 64, 3), number * 8, numpy.uint8))
                video.mux(stream.encode(frame))
            video.mux(stream.encode())

    def frames(file):
        with av.open(file) as video:
            whole = [frame.to_ndarray().tobytes() for frame in video.decode(video=0)]
            video.seek(2 * av.time_base)
            return whole, [frame.to_ndarray().tobytes() for frame in video.decode(video=0)]

    file = stored(write)
    whole, rest = frames(file)
    assert (len(set(whole)), rest) == (30, whole[20:])
    assert whole == frames(io.BytesIO(file.read_range(0, file.size)))[0]


def test_zipfile_reads_a_member(stored):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in ("lines", "long"):
                archive.writestr(name, CONTENTS[name])

    with zipfile.ZipFile(stored(write)) as archive:
        assert (archive.read("long"), archive.testzip()) == (CONTENTS["long"], None)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_tarfile_reads_a_member(stored, mode):
    def write(file):
        with tarfile.open(fileobj=file, mode=mode) as archive:
            for name in ("long", "lines"):
                member = tarfile.TarInfo(name)
                member.size = len(CONTENTS[name])
                archive.addfile(member, io.BytesIO(CONTENTS[name]))

    with tarfile.open(fileobj=stored(write)) as archive:
        assert archive.extractfile("lines").read() == CONTENTS["lines"]


def test_numpy_loads_arrays(stored):
    array = numpy.arange(100_000.0).reshape(100, -1)
    assert numpy.array_equal(numpy.load(stored(lambda file: numpy.save(file, array))), array)
    assert numpy.array_equal(numpy.load(stored(lambda file: numpy.savez(file, a=array)))["a"], array)


def test_a_text_wrapper_decodes_lines(stored):
    with io.TextIOWrapper(stored(lambda file: file.write("é猫\r\n".encode() * 9000)), "utf-8") as text:
        assert (text.readline(), text.name) == ("é猫\n", "file")
        place = text.tell()
        assert list(text) == ["é猫\n"] * 8999
        text.seek(place)
        assert text.read(2) == "é猫"
