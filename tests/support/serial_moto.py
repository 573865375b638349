"""Runs moto on a port of loopback, one request at a time: side by side, two conditional writes both win."""

import sys
import threading

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple

moto, turn = DomainDispatcherApplication(create_backend_app), threading.Lock()


def application(environment, start_response):
    with turn:
        return moto(environment, start_response)


run_simple("127.0.0.1", int(sys.argv[1]), application, threaded=True)
