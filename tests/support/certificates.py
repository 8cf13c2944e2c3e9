"""A private certificate authority, for servers that tests start."""

import subprocess

_REQUEST = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"


def issue_certificate(folder):
    """Write `server.pem` and `server.key`, for 127.0.0.1. Return the path of the authority's certificate."""
    for options in (
        "-subj /CN=authority -keyout authority.key -out authority.pem -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{_REQUEST} {options}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "authority.pem"
