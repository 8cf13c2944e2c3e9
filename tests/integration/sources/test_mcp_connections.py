"""What lies under a call over HTTP: certificates, proxies, and connections that break."""

import socket
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from itertools import takewhile
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
from starlette.responses import Response

from sayso_workers.sources.base import Failed, Succeeded, Uncertain
from tests.integration.sources.remote import Remote, serving
from tests.integration.sources.support import call
from tests.integration.sources.test_mcp_http import ORDERED, order
from tests.support.certificates import issue_certificate

PASSWORD = "the-proxy-password"


def basic(credentials):
    return f"Basic {b64encode(credentials.encode()).decode()}"


def relay(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@contextmanager
def tunnel_to(port):
    """Yield the address of a proxy that asks for a password, and leads to this port alone."""

    class Tunnel(StreamRequestHandler):
        def handle(self):
            head = b"".join(takewhile(bytes.strip, self.rfile)).decode()
            if basic(f"me:{PASSWORD}") not in head or not head.startswith(f"CONNECT 127.0.0.1:{port} "):
                self.wfile.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
                return
            with socket.create_connection(("127.0.0.1", port)) as server:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=relay, args=(server, self.connection), daemon=True).start()
                relay(self.connection, server)

    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


@pytest.fixture
def secure(tmp_path, pool, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(issue_certificate(tmp_path)))
    with serving(
        Remote(), ssl_certfile=tmp_path / "server.pem", ssl_keyfile=tmp_path / "server.key"
    ) as remote:
        yield remote
        pool.close()


def is_unsent(outcome, cause):
    return (type(outcome), outcome.possibly_done, cause in outcome.message) == (Failed, False, True)


def test_only_a_server_that_proves_itself_is_called(secure, connect, monkeypatch):
    assert is_unsent(order(connect(secure.url.replace("127.0.0.1", "localhost"))), "Hostname mismatch")
    monkeypatch.delenv("SSL_CERT_FILE")
    assert is_unsent(order(connect(f"{secure.url}/")), "certificate verify failed")
    assert secure.requests == []


def test_a_proxys_password_goes_to_the_proxy_alone(secure, connect):
    with tunnel_to(secure.port) as proxy:
        refused = order(connect(secure.url, proxy=f"http://me:wrong-password@{proxy}"))
        assert is_unsent(refused, "407")
        assert "wrong-password" not in refused.message
        assert order(connect(secure.url, proxy=f"http://me:{PASSWORD}@{proxy}")) == ORDERED
    assert not any("authorization" in name for each in secure.requests for name in each["headers"])


def test_a_password_in_the_url_is_sent_as_a_header(start, connect):
    remote = start()
    assert isinstance(call(connect(remote.url.replace("//", "//me:p%40ss@")), "whoami"), Succeeded)
    assert {each["headers"]["authorization"] for each in remote.requests} == {basic("me:p@ss")}


def test_a_long_header_and_a_load_balancers_cookie_are_taken(start, connect):
    remote = start()
    erp = connect(remote.url)
    remote.instead = Response(status_code=429, headers={"x-policy": "x" * 20_000, "set-cookie": "node=7"})
    assert "HTTP 429" in order(erp).message
    assert order(erp) == ORDERED
    assert remote.methods("tools/call")[-1]["headers"]["cookie"] == "node=7"


@pytest.mark.parametrize("last_words", [b"", b"HTTP/1.1 200", b"not HTTP\r\n\r\n"])
@pytest.mark.parametrize("ending", ["close", "abort"])
def test_a_call_whose_connection_breaks_is_uncertain_and_sent_once(start, connect, last_words, ending):
    remote = start()
    erp = connect(remote.url)

    async def break_off(_scope, receive, send):
        transport = send.__self__.transport
        transport.write(last_words)
        getattr(transport, ending)()
        while (await receive())["type"] != "http.disconnect":
            pass

    assert order(erp) == ORDERED
    remote.instead = break_off
    assert isinstance(order(erp), Uncertain)
    assert len(remote.methods("tools/call")) == 2
    assert order(erp) == ORDERED
