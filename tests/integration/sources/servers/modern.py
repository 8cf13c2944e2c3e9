"""An ordinary server on the official SDK."""

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("modern")
arrived = []


class Verdict(BaseModel):
    result: str


@server.tool()
def find(order_id: str | None) -> dict[str, str] | None:
    """Find an order."""
    return {"id": order_id} if order_id else None


@server.tool()
def verdict() -> Verdict:
    return Verdict(result="ok")


@server.tool()
def text(size: int) -> str:
    return "x" * size


@server.tool()
def photo():
    return ["The pump:", Image(data=b"png", format="png")]


@server.tool()
def refuse() -> str:
    raise ToolError("The order is closed.")


@server.tool()
def crash() -> str:
    raise KeyError("hunter2")


@server.tool()
async def meet(name: str, party: int) -> str:
    arrived.append(name)
    while len(arrived) < party:
        await anyio.sleep(0.01)
    return name


@server.tool()
async def grow(context: Context) -> None:
    server.add_tool(lambda: "new", name="grown")
    await context.notify_tools_changed()


if __name__ == "__main__":
    server.run()
