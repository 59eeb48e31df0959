"""An MCP server of the old generation on stdio, which misbehaves on request.

It lists one tool a page. A call's arguments say what to do; by default it answers with its label and the tool's name.
"""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

parser = argparse.ArgumentParser()
parser.add_argument("--label", required=True)
parser.add_argument("--tool", action="append", default=[])
parser.add_argument("--exit-on-probe", action="store_true")
parser.add_argument("--stubborn", action="store_true", help="outlive the end of input and SIGTERM")
parser.add_argument("--meet", help="answer nothing until the server with this label runs too")
options = parser.parse_args()

SCHEMA = {
    "properties": {"count": {"type": "integer"}},
    "anyOf": [
        {"properties": {"by": {"const": "id"}, "id": {"type": "string"}}},
        {"properties": {"by": {"const": "name"}}},
    ],
}


def call(params):
    arguments = params["arguments"]
    if "exit" in arguments:
        sys.exit(3)
    if "hang" in arguments:
        Path("hanging").touch()
        return None
    if "noise" in arguments:
        print("x" * arguments["noise"], file=sys.stderr, flush=True)
        print("a line that is not JSON", flush=True)
    if "answer" in arguments:
        return arguments["answer"]
    text = f"{options.label}/{params['name']}"
    if "environment" in arguments:
        text = json.dumps({**os.environ, "cwd": os.getcwd()})
    if "leak" in arguments:
        value = os.environ["DATABASE_URL"]
        content = [{"type": "text", "text": f"{value} {urlsplit(value).password}"}] if "text" in arguments else []
        return {"result": {"content": content, "structuredContent": {"url": value}, "isError": arguments["leak"]}}
    if "size" in arguments:
        text = "x" * arguments["size"]
    if "write" in arguments:
        Path(arguments["write"]).write_text(text)
    return {"result": {"content": [{"type": "text", "text": text}]}}


def answer(method, params):
    if method == "initialize":
        identity = {"name": options.label, "version": "1"}
        capabilities = {"tools": {}} if options.tool else {}
        return {"result": {"protocolVersion": "2024-11-05", "capabilities": capabilities, "serverInfo": identity}}
    if method == "tools/list" and options.tool:
        page = int(params.get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if page + 1 < len(options.tool) else {}
        about = {"description": f"Queries {os.environ['DATABASE_URL']}"} if "DATABASE_URL" in os.environ else {}
        tool = {"name": options.tool[page], "inputSchema": {**SCHEMA, **about}, **about}
        return {"result": {"tools": [tool], **more}}
    if method == "tools/call":
        return call(params)
    if method == "server/discover" and options.exit_on_probe:
        sys.exit(1)
    return {"error": {"code": -32601, "message": "Method not found"}}


if options.stubborn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if options.meet:
    Path(options.label).touch()
    while not Path(options.meet).exists():
        time.sleep(0.01)
for line in sys.stdin:
    message = json.loads(line)
    if message.get("method") == "notifications/cancelled":
        Path("cancelled").touch()
    if "id" in message and "method" in message and (reply := answer(message["method"], message.get("params") or {})):
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
if options.stubborn:
    signal.pause()
