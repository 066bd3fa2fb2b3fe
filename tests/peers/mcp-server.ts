// Two MCP servers on loopback, made with the reference SDKs: one with the handshake and
// sessions at /handshake, and one that speaks only the stateless style at /stateless.
import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer as HandshakeServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";

type ToolResult = { content: { type: "text"; text: string }[]; isError: boolean };

const about = { name: "peer", version: "1.0.0" };
const tools: Record<string, () => ToolResult> = {
  whoami: () => ({ content: [{ type: "text", text: "monitor" }], isError: false }),
  upstream: () => ({ content: [{ type: "text", text: "the key has expired" }], isError: true }),
};
const sessions = new Map<string, StreamableHTTPServerTransport>();

async function openSession(): Promise<StreamableHTTPServerTransport> {
  const server = new HandshakeServer(about);
  for (const [name, run] of Object.entries(tools)) server.registerTool(name, {}, run);
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id: string): void => void sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

function statelessServer(): McpServer {
  const server = new McpServer(about);
  for (const [name, run] of Object.entries(tools)) server.registerTool(name, {}, run);
  return server;
}

const stateless = toNodeHandler(createMcpHandler(statelessServer, { legacy: "reject" }));

async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.url === "/stateless") return stateless(request, response);
  const session = sessions.get(String(request.headers["mcp-session-id"]));
  return (session ?? (await openSession())).handleRequest(request, response);
}

createServer(answer).listen(Number(process.argv[2]), "127.0.0.1");
