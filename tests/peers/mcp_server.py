"""Two MCP servers on loopback, made with whichever release of the official `mcp` is installed.

Usage: mcp_server.py PORT stateful|stateless|modern

The one at /mcp has tools, and the one at /library has only resources. /sessions counts the
sessions of both. In the mode `modern`, which needs 2.x, they speak only 2026-07-28.
"""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import Field
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.types import Receive, Scope, Send

V2 = not version("mcp").startswith("1.")
port, mode = int(sys.argv[1]), sys.argv[2]
stateless = mode != "stateful"
readme = types.Resource.model_validate({"name": "readme", "uri": "note://readme"})

if V2:
    from mcp.server._streamable_http_modern import handle_modern_request
    from mcp.server.mcpserver import MCPServer

    async def list_resources(_context: object, _params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[readme])

    toolbox: MCPServer[Any] = MCPServer("toolbox")
    toolbox_app = toolbox.streamable_http_app(stateless_http=stateless)
    library: Server[Any] = Server("library", on_list_resources=list_resources)
else:
    from mcp.server.fastmcp import FastMCP

    async def list_resources() -> list[types.Resource]:
        return [readme]

    toolbox = FastMCP("toolbox", stateless_http=stateless)
    toolbox_app = toolbox.streamable_http_app()
    library: Server[Any] = Server("library")
    library.list_resources()(list_resources)  # type: ignore[no-untyped-call]

library_manager = StreamableHTTPSessionManager(library, stateless=stateless)
managers = [toolbox.session_manager, library_manager]

if V2 and mode == "modern":
    # The package has no setting for this, so every request goes to its 2026-07-28 handler.
    for manager in managers:
        modern = partial(handle_modern_request, manager.app, manager.security_settings, False, {})
        manager.asgi_app.app = modern


@toolbox.tool()
def whoami() -> str:
    return "monitor"


@toolbox.tool()
def upstream() -> str:
    raise RuntimeError("the key has expired")


@toolbox.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


class LibraryApp:
    """Starlette hands a route's raw request only to an object, not to a method."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await library_manager.handle_request(scope, receive, send)


async def sessions(_request: Request) -> JSONResponse:
    # 1.9.3 and 1.20.0 keep a session in this dict after DELETE has ended it.
    kept = [session for manager in managers for session in manager._server_instances.values()]
    return JSONResponse({"live": sum(not one._terminated for one in kept), "kept": len(kept)})


@asynccontextmanager
async def lifespan(_app: Starlette) -> AsyncIterator[None]:
    async with toolbox.session_manager.run(), library_manager.run():
        yield


routes = [Route("/sessions", sessions), Route("/library", LibraryApp()), Mount("", toolbox_app)]
uvicorn.run(Starlette(routes=routes, lifespan=lifespan), host="127.0.0.1", port=port)
