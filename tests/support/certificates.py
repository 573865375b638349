"""Certificates for servers on loopback."""

import shutil

from support.programs import lacking, run


def self_signed(folder, name):
    """Makes a certificate for `name`, such as "IP:127.0.0.1", and returns its path and that of its key."""
    if not shutil.which("openssl"):
        lacking("openssl")
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    how = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=tests"
    run("openssl", *how.split(), "-addext", f"subjectAltName={name}", "-out", certificate, "-keyout", key)
    return certificate, key
