"""Reads and edits the manifests of a table in a folder, through fastavro."""

import json
from pathlib import Path

import fastavro


def head_path(folder):
    return folder / f"metadata/v{(folder / 'metadata/version-hint.text').read_text()}.metadata.json"


def head(folder):
    return json.loads(head_path(folder).read_text())


def local_path(stored):
    return Path(str(stored).removeprefix("file:").replace("///", "/", 1))


def read_avro(path):
    with open(local_path(path), "rb") as file:
        reader = fastavro.reader(file)
        return json.loads(reader.metadata["avro.schema"]), list(reader), reader.metadata


def manifests(folder):
    listed = read_avro(head(folder)["snapshots"][-1]["manifest-list"])[1]
    return sorted(listed, key=lambda manifest: manifest["content"])


def rewrite(folder, edit_entries=None, edit_schema=None, edit_list=None, codec="deflate"):
    """Has fastavro write the head's manifests and their list again, with a block for each record."""

    def write(path, schema, records):
        if edit_schema:
            edit_schema(schema)
        with open(local_path(path), "wb") as file:
            fastavro.writer(file, schema, records, codec=codec, sync_interval=1)
        return local_path(path).stat().st_size

    list_path = head(folder)["snapshots"][-1]["manifest-list"]
    list_schema, listed = read_avro(list_path)[0], manifests(folder)
    for manifest in listed:
        schema, records, _ = read_avro(manifest["manifest_path"])
        if edit_entries:
            edit_entries(manifest, records)
        manifest["manifest_length"] = write(manifest["manifest_path"], schema, records)
        manifest["manifest_path"] = f"file:{local_path(manifest['manifest_path'])}"  # as Hadoop spells it
    if edit_list:
        edit_list(listed)
    write(list_path, list_schema, listed)
