"""A server of an older revision, written without the SDK so that it can misbehave."""

import json
import os
import signal
import subprocess
import sys

PAGES = {
    None: ["echo", "about", "raw", "large"],
    "": ["hold", "release", "die"],
    "3": ["flood", "deaf", "grow"],
}
NEXT = {None: "", "": "3"}
held, calls = [], []


def write(line):
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def reply(request, result):
    write(json.dumps({"result": result, "jsonrpc": "2.0", "id": request}).encode())


def answer(request, value):
    reply(request, {"content": [{"type": "text", "text": json.dumps(value)}]})


def echo(request, **result):
    reply(request, result)


def about(request):
    answer(request, {"pid": os.getpid(), "folder": os.getcwd(), "env": dict(os.environ), "calls": calls})  # noqa: PTH109


def raw(request, body):
    write(b'{"jsonrpc":"2.0","id":%d,%b}' % (request, body.encode("latin-1")))


def large(request, size, is_error=False):
    reply(request, {"content": [{"type": "text", "text": "x" * size}], "isError": is_error})


def hold(request):
    held.append(request)


def release(request):
    for each in [*held, request]:
        answer(each, ["released"])


def die(request):
    os._exit(1)


def flood(request, piece):
    while True:
        sys.stdout.write(piece * 10_000)


def deaf(request):
    """Stops listening, ignores SIGTERM, and has a child that does too."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    child = subprocess.Popen(["sleep", "300"])
    answer(request, [os.getpid(), child.pid])
    child.wait()


def grow(request):
    PAGES["3"].append("grown")
    write(b'{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}')
    answer(request, None)


def serve():
    write(b"Starting the ERP bridge...")
    for line in sys.stdin:
        message = json.loads(line)
        request, params = message.get("id"), message.get("params", {})
        if message["method"] == "initialize":
            info = {"name": "unruly", "version": "1"}
            reply(
                request, {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
            )
        elif message["method"] == "tools/list":
            cursor = params.get("cursor")
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in PAGES[cursor]]
            reply(request, {"tools": tools} | ({"nextCursor": NEXT[cursor]} if cursor in NEXT else {}))
        elif message["method"] == "tools/call":
            calls.append(params["name"])
            globals()[params["name"]](request, **params.get("arguments", {}))
        elif request is not None:
            raw(request, '"error":{"code":-32601,"message":"Method not found"}')


if __name__ == "__main__":
    serve()
