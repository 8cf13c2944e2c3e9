"""The event loop that all tenants' clients share."""

import socket
import threading

import anyio

from sayso.times import on_shared_loop

STALLED_PORT, STALLS = 1, 40


def test_name_lookups_that_stall_hold_up_no_other(monkeypatch):
    look_up, begun, answered = socket.getaddrinfo, threading.Semaphore(0), threading.Event()

    def stalling(host, port, *args, **options):
        if port == STALLED_PORT:
            begun.release()
            answered.wait()
        return look_up(host, port, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", stalling)
    stalled = [on_shared_loop(anyio.getaddrinfo("localhost", STALLED_PORT)) for _ in range(STALLS)]
    try:
        assert all(begun.acquire(timeout=30) for _ in stalled)
        assert on_shared_loop(anyio.getaddrinfo("localhost", 2)).result(30)
    finally:
        answered.set()
    assert all(lookup.result(30) for lookup in stalled)
