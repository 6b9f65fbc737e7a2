// Deliberates through @modelcontextprotocol/sdk. The arguments are those of python/deliberate.py,
// and the transport may also be `sse`.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { deliberate } from "./deliberation.mjs";

const [protocol, transportName, target, ...args] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${process.env.GEMOT_TOKEN}` };
const HttpTransport = transportName === "sse" ? SSEClientTransport : StreamableHTTPClientTransport;
/** @type {import("@modelcontextprotocol/sdk/shared/transport.js").Transport} */
const transport =
  transportName === "stdio"
    ? new StdioClientTransport({ command: target, args })
    : new HttpTransport(new URL(target), { requestInit: { headers } });

// This client tells the agreed version only to its transport.
let negotiated = "";
const setProtocolVersion = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (version) => {
  negotiated = version;
  setProtocolVersion?.(version);
};

const client = new Client({ name: "gemotd-interop", version: "1" });
await client.connect(transport);
try {
  assert.equal(negotiated, protocol);
  console.log(JSON.stringify(await deliberate(client)));
} finally {
  await client.close();
}
