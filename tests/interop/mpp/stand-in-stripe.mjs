// Stands in for Stripe, and takes every payment. It prints its URL, and then each request.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const server = createServer(async (request, response) => {
  console.log(request.url, await text(request));
  response.end(JSON.stringify({ id: "pi_1", status: "succeeded" }));
});
server.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}`);
});
