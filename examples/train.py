"""Trains a classifier of handwritten digits from a store, and goes on from its checkpoint if there is one.

usage: python train.py STORE CHECKPOINT [--epochs N] [--stop-after BATCHES] [--seen FILE]

STORE is s3://bucket/prefix or a folder. If it is empty, it gets scikit-learn's digits as PNG files.
Needs torch, torchdata, pillow and scikit-learn.
"""

import argparse
import io
import os
from pathlib import Path

import numpy
import torch
from PIL import Image
from torchdata.stateful_dataloader import StatefulDataLoader

import floeberg
import floeberg.torch

BATCH_SIZE = 32


def put_digits(store: floeberg.Store) -> None:
    """Class by class, as a folder of images would be."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    with store.transaction(message="Add the digits") as tx:
        for number in numpy.argsort(digits.target, kind="stable"):
            label, png = digits.target[number], io.BytesIO()
            Image.fromarray((digits.images[number] * 15).astype(numpy.uint8)).save(png, "PNG")
            split = "train" if number % 5 else "test"
            tx.put(f"digits/{label}/{number}.png", png.getvalue(), {"label": label, "split": split})


def decode(entry: floeberg.Entry, data: bytes) -> tuple[torch.Tensor, int, str]:
    pixels = torch.from_numpy(numpy.array(Image.open(io.BytesIO(data))))
    return pixels.flatten() / 255, entry.attributes["label"], entry.path


def accuracy(model: torch.nn.Module, view: floeberg.View) -> float:
    loader = torch.utils.data.DataLoader(floeberg.torch.Dataset(view, transform=decode), batch_size=256)
    with torch.no_grad():
        return sum(int((model(images).argmax(1) == labels).sum()) for images, labels, _ in loader) / len(view)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a classifier of digits from a floeberg store.")
    parser.add_argument("store")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--stop-after", type=int, metavar="BATCHES", help="save the checkpoint and exit")
    parser.add_argument("--seen", default=os.devnull, help="gets a line for each sample: epoch and path")
    options = parser.parse_args()

    # A resumed job reads the version that it began with, whatever has been committed since.
    saved = torch.load(options.checkpoint) if options.checkpoint.exists() else None
    store = floeberg.open(options.store, at=saved["version"] if saved else None, create=not saved)
    if not store.version:
        put_digits(store)

    train = store.view("digits", where={"split": "train"})
    dataset = floeberg.torch.IterableDataset(train, decode, shuffle=True, seed=7, batch_size=BATCH_SIZE)
    loader = StatefulDataLoader(dataset, batch_size=BATCH_SIZE, num_workers=2)
    torch.manual_seed(7)
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if saved:
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    batches = 0
    with open(options.seen, "a") as seen:
        for epoch in range(saved["epoch"] if saved else 0, options.epochs):
            dataset.set_epoch(epoch)
            for images, labels, paths in loader:
                optimizer.zero_grad()
                torch.nn.CrossEntropyLoss()(model(images), labels).backward()
                optimizer.step()
                seen.writelines(f"{epoch} {path}\n" for path in paths)
                batches += 1
                if batches == options.stop_after:
                    state = {name: part.state_dict() for name, part in parts.items()}
                    torch.save({"version": store.version, "epoch": epoch, **state}, options.checkpoint)
                    print(f"stopped in epoch {epoch}")
                    return
    print(f"accuracy {accuracy(model, store.view('digits', where={'split': 'test'})):.3f}")


if __name__ == "__main__":
    main()
