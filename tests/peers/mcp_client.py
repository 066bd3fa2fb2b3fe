"""Calls every tool with MCP's Python client, over both transports."""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client


async def call_each(routine: str, client: Client) -> None:
    calls: list[tuple[str, dict[str, str], str]] = [
        ("register_routine", {"id": routine, "schedule": "@daily"}, '"status": "healthy"'),
        ("report_run", {"routine": routine, "outcome": "failed", "output": "no room"}, "degraded"),
        ("runs", {"routine": routine}, '"output": "no room"'),
        ("check", {"subject": "github"}, '"status": "broken"'),
        ("explain", {"subject": "github"}, "GITHUB_TOKEN"),
        ("snooze", {"subject": routine, "duration": "1h"}, "silencedUntil"),
        ("status", {}, '"allWorking": false'),
    ]
    async with client:
        listed = await client.list_tools()
        assert {tool.name for tool in listed.tools} == {name for name, _, _ in calls}
        for name, arguments, expected in calls:
            result = await client.call_tool(name, arguments)
            assert expected in json.dumps(result.structured_content), result
        print(f"ok: {routine} calls every tool, in protocol {client.protocol_version}")


async def main(url: str, key: str, command: str, *args: str) -> None:
    server = StdioServerParameters(command=command, args=list(args))
    await call_each("python-stdio", Client(stdio_client(server)))
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}) as http:
        await call_each("python-http", Client(streamable_http_client(url, http_client=http)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
