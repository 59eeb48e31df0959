"""Usage: ODA PROMPT. One turn through the PyPI package agent-client-protocol."""

import asyncio
import json
import os
import sys
from typing import Any

import acp
from acp.schema import TextContentBlock


class Recorder:
    """A client that keeps the updates, after the library has parsed them into its models."""

    def __init__(self) -> None:
        self.updates: list[dict[str, Any]] = []

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self.updates.append(update.model_dump(mode="json", by_alias=True, exclude_none=True))


async def main(oda: str, prompt: str) -> None:
    client = Recorder()
    async with acp.spawn_agent_process(client, oda, "acp", env=os.environ) as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        session = await agent.new_session(cwd=os.getcwd(), mcp_servers=[])
        blocks = [TextContentBlock(type="text", text=prompt)]
        response = await agent.prompt(session_id=session.session_id, prompt=blocks)
    print(json.dumps({"stopReason": response.stop_reason, "updates": client.updates}))


asyncio.run(main(*sys.argv[1:]))
