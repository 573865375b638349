"""The limit of a row: its bytes over open connections, with no format, checksum or commit."""

import http.client
import random
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from .network import BUCKET, Network, boto3_client
from .race import Trial, expect
from .setting import MIB

_PIECE_BYTES = 8 * MIB


def transfer(network: Network, operation: str, size: int) -> Trial:
    """`operation` is "get_object" or "put_object". Each piece has an object and a connection of its own."""
    count = -(-size // _PIECE_BYTES)
    piece, client, pool = random.Random(4).randbytes(size // count), boto3_client(), ThreadPoolExecutor(count)
    place, uploading, lines = network.place("bare"), operation == "put_object", []
    for number in range(count):
        place.put(str(number), piece)
        url = urlsplit(client.generate_presigned_url(operation, {"Bucket": BUCKET, "Key": f"bare/{number}"}))
        lines.append(
            (http.client.HTTPConnection(url.netloc), f"{url.path}?{url.query}", bytearray(len(piece)))
        )

    def move(line: tuple[http.client.HTTPConnection, str, bytearray]) -> bool:
        connection, target, memory = line
        connection.request("PUT" if uploading else "GET", target, piece if uploading else None)
        reply = connection.getresponse()
        return reply.readinto(memory) == (0 if uploading else len(piece)) and reply.status == 200

    return Trial(lambda: list(pool.map(move, lines)), lambda moved: expect(all(moved), "a request failed"))
