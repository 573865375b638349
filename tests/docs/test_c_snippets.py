"""The C snippets, each in a program that declares what it takes for granted and prints what it did."""

from pathlib import Path

import xxhash
from support.command import read_tree, write_tree
from support.pages import examples_of
from support.programs import BUILD, ROOT, run
from support.samples import fill

import floeberg

START = """
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#define TEXT(literal) (floe_view){(const uint8_t *)literal, sizeof literal - 1}
#define MUST(call) if (call) return fprintf(stderr, "%s", err.message)
floe_error err;
floe_status status;
"""


def output_of(page, header, frame, stand_ins=None):
    """`frame` has a line SNIPPET for each of the page's snippets."""
    for example in examples_of(page, "c"):
        assert "SNIPPET" in frame
        snippet = f'#line {example.line} "{page}"\n{example.code(stand_ins)}'
        frame = frame.replace("SNIPPET", "\n" + snippet, 1)
    Path("snippet.c").write_text(f"#include <floeberg/{header}>\n{START}{frame}")
    linking = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lfloeberg"]
    run("cc", "-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", "snippet.c", *linking)
    return run("./a.out").stdout.decode()


def test_blob_handles():
    write_tree(Path("cold"), {"data/1": b"PAR1a blob, and more"})
    frame = f"""
    void consume(const char *chunk, size_t got) {{ fwrite(chunk, 1, got, stdout); }}
    int main(void) {{
        floe_backend *backend;
        floe_blob *blob;
        uint64_t size = 6, checksum = {xxhash.xxh3_64_intdigest(b"a blob")}u;
        char chunk[4];
        size_t got;
        MUST(floe_backend_open_local("cold", &backend, &err));
        SNIPPET
        MUST(status);
    }}"""
    assert output_of("docs/blob-handles.md", "blob.h", frame) == "a blob"


def test_hot_tier():
    frame = """
    int main(void) {
        floe_backend *cold, *backend;
        floe_upload *upload;
        floe_view content = TEXT("content,"), footer = TEXT("footer");
        MUST(floe_backend_open_local("cold", &cold, &err));
        SNIPPET
        floe_backend_close(backend);
    }"""
    output_of("docs/hot-tier.md", "hot_tier.h", frame, {"/var/cache/app": Path("hot").absolute()})
    assert read_tree(Path("cold")) == {"data/1": b"content,footer"}
    [kept] = Path("hot").rglob("*.meta.8")
    assert kept.read_bytes().startswith(b"footer")


def test_deletion_vectors():
    frame = """
    int report(const char *message) { return fprintf(stderr, "%s", message); }
    int main(void) {
        floe_dv_writer *writer;
        floe_dv_flushed flushed;
        floe_dv_data_file file = {.path = TEXT("data/a.parquet")};
        floe_sink sink = floe_sink_for_descriptor(creat("deletes.puffin", 0666));
        uint64_t first_row = 0;
        MUST(floe_dv_writer_new(&writer, &err));
        MUST(floe_dv_writer_add_many(writer, &file, (int64_t[]){1, 3, 5, 7}, 4, &err));
        MUST(floe_dv_writer_flush(writer, sink, &flushed, &err));
        SNIPPET
        printf("%zu %x", kept, mask[0]);
    }"""
    assert output_of("docs/deletion-vectors.md", "dv.h", frame) == "1020 55"


def test_reftable():
    frame = """
    int main(void) {
        floe_reftable_writer *writer;
        floe_source *source;
        floe_reftable *table;
        floe_reftable_iter *it;
        const floe_reftable_ref *ref;
        floe_view name = TEXT("refs/heads/main"), first_name = TEXT("refs/");
        floe_view id = TEXT("twenty bytes of hash");
        int fd = creat("0x000000000001-0x000000000009-1a2b3c4d.ref", 0666);
        SNIPPET
        SNIPPET
    }"""
    assert output_of("docs/reftable.md", "reftable.h", frame) == "refs/heads/main\n"


def test_scans():
    files = {"a": b"1", "b": b"2", "c": b"3"}
    fill(
        floeberg.open("store", create=True), files, lambda path: {"split": "test" if path == "b" else "train"}
    )
    frame = """
    int main(void) {
        floe_store *store;
        floe_subset *all, *train;
        floe_scan *scan;
        const floe_batch *batch;
        unsigned epoch = 1, rank = 0, world = 1;
        char bytes[4] = "";
        void *data[] = {bytes, bytes + 1, bytes + 2};
        MUST(floe_store_open("store", NULL, &store, &err));
        SNIPPET
        MUST(status);
        fputs(bytes, stdout);
    }"""
    assert sorted(output_of("docs/scans.md", "view.h", frame)) == ["1", "3"]
