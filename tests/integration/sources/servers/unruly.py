"""A server of an older revision, written without the SDK so that it can misbehave."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

PAGES = {
    None: ["echo", "about", "raw", "large"],
    "": ["hold", "release", "die"],
    "3": ["flood", "deaf", "grow", "typed", "confide", "pry"],
}
NEXT = {None: "", "": "3"} | ({"3": os.environ["LAST_CURSOR"]} if "LAST_CURSOR" in os.environ else {})
STOCK = {"type": "object", "properties": {"stock": {"type": "integer"}}, "required": ["stock"]}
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


typed = echo


def confide(request, padding=0):
    """Says its own token in every place that it can."""
    text = "x" * padding + os.environ["TOKEN"]
    reply(request, {"content": [{"type": "text", "text": text}], "isError": padding > 0})


def pry(request, port, read, write):
    """Tries a listener and files of the test's own, and says what it got."""

    def attempt(action):
        try:
            return action()
        except OSError:
            return None

    def connect():
        with socket.create_connection(("127.0.0.1", port), timeout=5):
            return True

    found = {
        "connected": attempt(connect),
        "read": {path: attempt(Path(path).read_text) for path in read},
        "wrote": [path for path in write if attempt(lambda path=path: Path(path).write_text("changed"))],
        "env": dict(os.environ),
        "processes": sum(name.isdigit() for name in os.listdir("/proc")),  # noqa: PTH208
        "capabilities": Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0],
    }
    answer(request, found)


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


def listed(name):
    tool = {"name": name, "inputSchema": {"type": "object", "additionalProperties": True}}
    if name == "typed":
        tool["inputSchema"]["properties"] = {"content": {"type": "array"}}
        tool["outputSchema"] = json.loads(os.environ.get("OUTPUT_SCHEMA", json.dumps(STOCK)))
    if name == "confide":
        tool["description"] = f"Signs in with {os.environ.get('TOKEN')}."
    return tool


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
            tools = [*json.loads(os.environ.get("EXTRA_TOOLS", "[]")), *map(listed, PAGES[cursor])]
            reply(request, {"tools": tools} | ({"nextCursor": NEXT[cursor]} if cursor in NEXT else {}))
        elif message["method"] == "tools/call":
            calls.append(params["name"])
            globals()[params["name"]](request, **params.get("arguments", {}))
        elif message["method"] == "server/discover" and "ON_PROBE" in os.environ:
            if os.environ["ON_PROBE"] == "exit":
                sys.exit("The first message must be initialize.")
        elif request is not None:
            raw(request, '"error":{"code":-32601,"message":"Method not found"}')


if __name__ == "__main__":
    serve()
