"""Looks for erased bytes without floeberg, and without knowing any format but zstd's."""

import contextlib
import re

import zstandard


def unpacked(content):
    """An object's bytes, and those of every zstd frame in it."""
    parts = [content]
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
        with contextlib.suppress(zstandard.ZstdError):
            parts.append(zstandard.ZstdDecompressor().decompressobj().decompress(content[frame.start() :]))
    return b"".join(parts)
