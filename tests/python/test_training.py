"""The training example."""

import sys

from support.programs import ROOT, needed, run

import floeberg

needed("torchdata", "PyTorch: run scripts/setup torch")


def test_a_resumed_job_sees_exactly_what_it_had_not_seen(s3, tmp_path):
    def train(seen, *options):
        example = ROOT / "examples" / "train.py"
        result = run(sys.executable, example, s3.url, tmp_path / "checkpoint", "--seen", seen, *options)
        return result.stdout.decode().split(), seen.read_text().splitlines()

    said, before = train(tmp_path / "before", "--stop-after", "62")
    store = floeberg.open(s3.url)
    paths = [entry.path for entry in store.view(where={"split": "train"}).list()]
    assert said == ["stopped", "in", "epoch", "1"] and len(before) == len(paths) + 17 * 32
    assert store.read(paths[0]).startswith(b"\x89PNG")
    with store.transaction() as tx:
        tx.delete("digits/3", recursive=True)

    said, after = train(tmp_path / "after", "--epochs", "3")
    assert sorted(before + after) == [f"{epoch} {path}" for epoch in range(3) for path in paths]
    assert said[0] == "accuracy" and float(said[1]) > 0.9
