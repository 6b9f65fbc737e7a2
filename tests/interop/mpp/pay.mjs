// Pays for one call with mppx. The arguments are the MCP URL and an API key. It prints the result.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { McpClient } from "mppx/mcp/client";
import { stripe } from "mppx/stripe/client";

const [url, key] = process.argv.slice(2);
const client = new Client({ name: "gemotd-interop", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${key}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
try {
  const method = stripe.charge({ paymentMethod: "pm_card_visa", createToken: async ({ amount }) => `spt_${amount}` });
  const paying = McpClient.wrap(client, { methods: [method] });
  console.log(JSON.stringify(await paying.callTool({ name: "ask-all", arguments: { prompt: "Ship it?" } })));
} finally {
  await client.close();
}
