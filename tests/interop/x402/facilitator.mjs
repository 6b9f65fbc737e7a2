// A stand-in facilitator: it checks signatures for real, and moves no money. It prints its URL.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { keccak256, verifyTypedData } from "viem";

/** @type {Record<string, number>} */
const CHAINS = { base: 8453, "eip155:8453": 8453, "base-sepolia": 84532, "eip155:84532": 84532 };
const types = {
  TransferWithAuthorization: [
    { name: "from", type: "address" },
    { name: "to", type: "address" },
    { name: "value", type: "uint256" },
    { name: "validAfter", type: "uint256" },
    { name: "validBefore", type: "uint256" },
    { name: "nonce", type: "bytes32" },
  ],
};

/**
 * @param {string | undefined} path
 * @param {any} body
 */
async function answer(path, { x402Version, paymentPayload, paymentRequirements: terms }) {
  const { signature, authorization } = paymentPayload.payload;
  const payer = authorization.from;
  const valid = await verifyTypedData({
    address: payer,
    domain: { ...terms.extra, chainId: CHAINS[terms.network], verifyingContract: terms.asset },
    types,
    primaryType: "TransferWithAuthorization",
    // The signature must cover what the server asks for.
    message: { ...authorization, to: terms.payTo, value: x402Version === 1 ? terms.maxAmountRequired : terms.amount },
    signature,
  });
  const reason = valid ? undefined : "invalid_exact_evm_payload_signature";
  const transaction = valid ? keccak256(signature) : "";
  return path === "/settle"
    ? { success: valid, errorReason: reason, payer, transaction, network: terms.network }
    : { isValid: valid, invalidReason: reason, payer };
}

const server = createServer(async (request, response) => {
  response.end(JSON.stringify(await answer(request.url, await json(request))));
}).listen(0, "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`);
});
