// Calls every tool with both generations of MCP's TypeScript client, over both transports.
// Each checks a result against its tool's output schema.

import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OldHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, key, command, ...args] = process.argv.slice(2);
const about = { name: "peer", version: "1" };
const options = { requestInit: { headers: { Authorization: `Bearer ${key}` } } };

async function callEach(id: string, client: Client | OldClient): Promise<void> {
  const calls: [string, Record<string, unknown>, RegExp][] = [
    ["register_routine", { id, schedule: "@daily" }, /"status":"healthy"/],
    ["report_run", { routine: id, outcome: "failed", output: "no room" }, /"status":"degraded"/],
    ["runs", { routine: id }, /"output":"no room"/],
    ["check", { subject: "github" }, /"status":"broken"/],
    ["explain", { subject: "github" }, /GITHUB_TOKEN/],
    ["snooze", { subject: id, duration: "1h" }, /"silencedUntil"/],
    ["status", {}, /"allWorking":false/],
  ];
  const listed = (await client.listTools()).tools.map((tool) => tool.name);
  assert.deepEqual(new Set(listed), new Set(calls.map(([name]) => name)));
  for (const [name, given, expected] of calls) {
    const result = await client.callTool({ name, arguments: given });
    assert.match(JSON.stringify(result.structuredContent ?? result), expected);
  }
  await client.close();
  console.log(`ok: ${id} calls every tool`);
}

for (const [id, transport] of [
  ["typescript-1-stdio", new OldStdio({ command, args })],
  ["typescript-1-http", new OldHttp(new URL(url), options)],
] as const) {
  const client = new OldClient(about);
  await client.connect(transport);
  await callEach(id, client);
}
for (const [id, transport] of [
  ["typescript-2-stdio", new StdioClientTransport({ command, args })],
  ["typescript-2-http", new StreamableHTTPClientTransport(new URL(url), options)],
] as const) {
  const client = new Client(about);
  await client.connect(transport);
  await callEach(id, client);
}
