"""A server on the official Python SDK: on stdio, or with an argument on a loopback port that it prints.

`sse` and `json` choose the form of HTTP replies. `old` refuses what a server from before 2026 would refuse.
"""

import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from starlette.responses import PlainTextResponse

server = MCPServer("arithmetic")


@server.tool()
def add(a: int, b: int, context: Context) -> str:
    """Adds two numbers."""
    return f"{a + b} by {context.request_context.protocol_version}"


@server.resource("notes://welcome")
def welcome() -> str:
    return "Bienvenue à tous"


@server.resource("notes://person/{name}")
def person(name: str) -> str:
    return f"About {name}"


def serve_http(style):
    app = server.streamable_http_app(json_response=style == "json")

    async def guarded(scope, receive, send):
        handler = app
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            print(scope["method"], flush=True)
            if headers.get(b"authorization") != b"Bearer open-sesame":
                handler = PlainTextResponse(f"refused {headers.get(b'authorization')}", 401)
            elif style == "old" and headers.get(b"mcp-protocol-version", b"") >= b"2026":
                handler = PlainTextResponse("Bad Request: no valid session id", 400)
        await handler(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"{listener.getsockname()[1]} is the port", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])


if len(sys.argv) > 1:
    serve_http(sys.argv[1])
else:
    server.run()
