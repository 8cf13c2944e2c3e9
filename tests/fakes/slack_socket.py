"""The Slack stand-in's Socket Mode side: just enough of RFC 6455, and Slack's envelopes."""

import base64
import hashlib
import json
import queue
import socket
import struct
import threading
import time
from contextlib import suppress

from tests.support.waiting import eventually

_HANDSHAKE_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_TEXT, _CLOSE, _PING, _PONG = 0x1, 0x8, 0x9, 0xA
_MOST_CONNECTIONS = 10
_RETRIES = 3


class Sockets:
    def __init__(self, slack, port):
        self.open = []
        self.opened = 0  # ever
        self.patience = 30  # for an acknowledgement; Slack's own 3 s would fail on a busy machine
        self._slack = slack
        self._port = port
        self._tickets = set()
        self._awaited = {}

    def new_url(self):
        self._tickets.add(path := f"/link/?ticket={self._slack.new_id('K')}")
        return f"ws://127.0.0.1:{self._port}{path}"

    def send(self, kind, payload, attempt=0):
        """The acknowledgement, or None if none came. It waits for a connection, where Slack would not.

        Like Slack, it sends an event again, up to three times, if the connection ends with no answer.
        """
        link = eventually(lambda: self.open[-1:], "the product to open a socket")[0]
        envelope = {"envelope_id": self._slack.new_id("E"), "type": kind, "payload": payload}
        envelope["accepts_response_payload"] = kind != "events_api"
        if kind == "events_api":
            envelope |= {"retry_attempt": attempt, "retry_reason": "timeout" if attempt else ""}
        answer = self._awaited[envelope["envelope_id"]] = queue.SimpleQueue()
        with suppress(OSError):  # the product has just closed it
            link.send(_TEXT, json.dumps(envelope).encode())
        give_up_at = time.monotonic() + self.patience
        while time.monotonic() < give_up_at:
            with suppress(queue.Empty):
                return answer.get(timeout=0.1)
            if link not in self.open and kind == "events_api" and attempt < _RETRIES:
                return self.send(kind, payload, attempt + 1)
        return None

    def ask_to_reconnect(self, reason="refresh_requested"):
        """Those connections get no more envelopes."""
        for link in self._retire():
            link.send(_TEXT, json.dumps({"type": "disconnect", "reason": reason}).encode())
            link.send(_CLOSE, struct.pack("!H", 1001))

    def drop(self):
        """End each connection with no word of warning."""
        for link in self._retire():
            link.cut()

    def serve(self, request):
        """Runs on the request's own thread, for as long as the connection lasts."""
        if self._slack.down or request.path not in self._tickets or len(self.open) >= _MOST_CONNECTIONS:
            return request.send_error(403)
        self._tickets.discard(request.path)
        digest = hashlib.sha1((request.headers["Sec-WebSocket-Key"] + _HANDSHAKE_GUID).encode()).digest()
        link = _Link(request.connection, request.rfile)
        with suppress(OSError, struct.error):
            request.wfile.write(
                b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                b"Sec-WebSocket-Accept: " + base64.b64encode(digest) + b"\r\n\r\n"
            )
            hello = {"type": "hello", "connection_info": {"app_id": self._slack.app_id}}
            link.send(_TEXT, json.dumps(hello | {"num_connections": len(self.open) + 1}).encode())
            self.open.append(link)
            self.opened += 1
            self._listen(link)
        with suppress(ValueError):
            self.open.remove(link)
        return None

    def _listen(self, link):
        while (frame := link.receive())[0] != _CLOSE:
            opcode, data = frame
            if opcode == _PING:
                link.send(_PONG, data)
            elif opcode == _TEXT:
                acknowledgement = json.loads(data)
                if answer := self._awaited.pop(acknowledgement.get("envelope_id"), None):
                    answer.put(acknowledgement)
                else:
                    self._slack.violations.append("an acknowledgement of no envelope, or a second one")

    def _retire(self):
        retired, self.open[:] = self.open[:], []
        return retired


class _Link:
    def __init__(self, connection, reader):
        self._connection, self._reader = connection, reader
        self._sending = threading.Lock()

    def send(self, opcode, data):
        size = len(data)
        if size < 126:
            length = bytes([size])
        else:
            length = struct.pack("!BH", 126, size) if size < 2**16 else struct.pack("!BQ", 127, size)
        with self._sending:
            self._connection.sendall(bytes([0x80 | opcode]) + length + data)

    def receive(self):
        """A client's frames are always masked. The end of the stream raises `struct.error`."""
        first, second = self._unpack("!BB")
        if (size := second & 0x7F) >= 126:
            (size,) = self._unpack("!H" if size == 126 else "!Q")
        mask = self._unpack("4B")
        return first & 0xF, bytes(byte ^ mask[at % 4] for at, byte in enumerate(self._reader.read(size)))

    def cut(self):
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def _unpack(self, layout):
        return struct.unpack(layout, self._reader.read(struct.calcsize(layout)))
