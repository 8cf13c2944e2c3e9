"""A network link that can fail: a TCP proxy from one loopback port to another."""

import socket
import struct
import threading
from contextlib import suppress
from urllib.parse import urlsplit

_CHUNK_BYTES = 65536
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Link:
    """Clients connect to `port`, and reach the server at `target`.

    The kernel still acknowledges what is sent to a silent link, so TCP keepalives do not notice it. To a
    client it is a server that has frozen.
    """

    def __init__(self, target: int) -> None:
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port: int = self._listener.getsockname()[1]
        self._is_cut = False
        self._flowing = _set_event()
        self._connections: set[_Connection] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> "Link":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        # Closing the listener would not wake the thread that waits on it, but a connection does.
        address, self.port = ("127.0.0.1", self.port), 0
        with suppress(ConnectionError):
            socket.create_connection(address).close()

    def in_url(self, url: str) -> str:
        """Return a server's URL with this link's port in place of its own."""
        parts = urlsplit(url)
        return parts._replace(netloc=f"{parts.netloc.rpartition(':')[0]}:{self.port}").geturl()

    def cut(self) -> None:
        """Break every connection, and each new one, until `mend`. What was on its way is lost."""
        with self._lock:
            self._is_cut = True
            for connection in self._connections:
                connection.end()
            for connection in self._connections:  # only now, as they share their events
                connection.flowing.set()
            self._flowing.set()

    def silence(self) -> None:
        """Pass nothing on, in either direction, until `mend`. Nobody is told, not even of a close."""
        self._flowing.clear()

    def mend(self) -> None:
        """What a silence held back arrives now."""
        self._is_cut = False
        self._flowing.set()

    def redirect(self, target: int) -> None:
        """Lead new connections to another server, as a failover does. The old ones stay silent."""
        with self._lock:
            self._flowing.clear()
            self._target, self._is_cut, self._flowing = target, False, _set_event()

    def _accept(self) -> None:
        with self._listener:
            while self.port:
                client, _ = self._listener.accept()
                with self._lock:
                    if self._is_cut:
                        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                        client.close()
                        continue
                    self._connections.add(connection := _Connection(client, self._target, self._flowing))
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: "_Connection") -> None:
        connection.carry()
        with self._lock:
            self._connections.remove(connection)
            connection.close()


class _Connection:
    def __init__(self, client: socket.socket, target: int, flowing: threading.Event) -> None:
        self.flowing = flowing
        self._client, self._server, self._target = client, socket.socket(), target
        self._has_ended = False
        for end in (self._client, self._server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def carry(self) -> None:
        """Pass bytes both ways, until either side closes."""
        self.flowing.wait()
        if self._has_ended or self._server.connect_ex(("127.0.0.1", self._target)):
            return
        answers = threading.Thread(target=self._pass, args=(self._server, self._client), daemon=True)
        answers.start()
        self._pass(self._client, self._server)
        answers.join()

    def end(self) -> None:
        self._has_ended = True
        for end in (self._client, self._server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._client.close()
        self._server.close()

    def _pass(self, sender: socket.socket, receiver: socket.socket) -> None:
        with suppress(OSError):
            while (data := sender.recv(_CHUNK_BYTES)) and self.flowing.wait() and not self._has_ended:
                receiver.sendall(data)
        self.flowing.wait()
        self.end()


def _set_event() -> threading.Event:
    (event := threading.Event()).set()
    return event
