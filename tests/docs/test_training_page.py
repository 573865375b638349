"""The examples of docs/training.md."""

import io

import pytest
from PIL import Image
from support.pages import examples_of, run_python, run_shell
from support.programs import needed
from support.samples import fill

import floeberg

needed("torchdata", "PyTorch: run scripts/setup torch")


def test_the_job_stops_and_goes_on():
    said = run_shell(examples_of("docs/training.md", "sh")).decode().splitlines()
    assert [line.split()[0] for line in said] == ["stopped", "accuracy"]


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:'set_vital' is deprecated")
def test_the_loaders(s3, bucket):
    image = io.BytesIO()
    Image.new("L", (3, 2)).save(image, "PNG")
    images = {f"images/{number}.png": image.getvalue() for number in range(8)}
    store = floeberg.open(f"{s3.url}/photos", create=True)
    fill(store, images, lambda path: {"split": "train", "label": 7}).tag("run-7")
    stand_ins = {**bucket, "range(10)": "range(2)", ", 10)": ", 2)"}
    names = run_python(examples_of("docs/training.md", "python"), stand_ins)
    assert (names["images"].shape, names["labels"].tolist()) == ((8, 2, 3), [7] * 8)
    assert names["checkpoint"]["version"] == 1
