// Buys credits with the x402 client, in both versions. Usage: buy.mjs MCP_URL, with the key in GEMOT_TOKEN.
import assert from "node:assert/strict";
import { x402Client } from "@x402/core/client";
import { encodePaymentSignatureHeader } from "@x402/core/http";
import { registerExactEvmScheme } from "@x402/evm/exact/client";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";

const client = new x402Client();
registerExactEvmScheme(client, { signer: privateKeyToAccount(generatePrivateKey()) });

/** @returns {Promise<any>} */
async function buy(more = {}, _meta = {}) {
  const params = { name: "account", arguments: { action: "buy_credits", pack: "Micro", ...more }, _meta };
  const response = await fetch(process.argv[2], {
    method: "POST",
    headers: {
      accept: "application/json, text/event-stream",
      authorization: `Bearer ${process.env.GEMOT_TOKEN}`,
      "content-type": "application/json",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  });
  const body = await response.text();
  return JSON.parse(body.match(/^data: ?(\{.*)$/m)?.[1] ?? body).result;
}

/** @type {((payment: import("@x402/core/types").PaymentPayload) => Promise<any>)[]} */
const ways = [
  (payment) => buy({ payment_credential: encodePaymentSignatureHeader(payment) }),
  (payment) => buy({}, { "x402/payment": payment }),
];

const { challenge } = (await buy()).structuredContent;
let balance = 0;
for (const [version, terms] of [[1, challenge.x402_v1], [2, challenge.x402]]) {
  for (const pay of ways) {
    const payment = await client.createPaymentPayload(terms);
    assert.equal(payment.x402Version, version);

    const other = await client.createPaymentPayload(terms);
    const forged = await pay({ ...payment, payload: { ...payment.payload, signature: other.payload.signature } });
    assert.equal(forged.structuredContent.error, "invalid_exact_evm_payload_signature");

    const paid = await pay(payment);
    balance += 10;
    assert.deepEqual(paid.structuredContent, { Pack: "Micro", Credits: 10, NewBalance: balance });
    assert.equal(paid._meta["x402/payment-response"].success, true);
    assert.equal((await pay(payment)).structuredContent.error, "invalid_exact_evm_nonce_already_used");
  }
}
