// Deliberates through @modelcontextprotocol/client. The arguments are those of python/deliberate.py.
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { deliberate } from "./deliberation.mjs";

const [protocol, transportName, target, ...args] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${process.env.GEMOT_TOKEN}` };
const transport =
  transportName === "stdio"
    ? new StdioClientTransport({ command: target, args })
    : new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } });

const mode = protocol >= "2026-07-28" ? "auto" : "legacy";
const client = new Client({ name: "gemotd-interop", version: "1" }, { versionNegotiation: { mode } });
await client.connect(transport);
try {
  assert.equal(client.getNegotiatedProtocolVersion(), protocol);
  console.log(JSON.stringify(await deliberate(client)));
} finally {
  await client.close();
}
