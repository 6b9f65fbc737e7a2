# shellcheck shell=bash
# The x402 client buys credits, through a stand-in facilitator that checks its signatures.

# buy_by_x402 NETWORK
buy_by_x402() {
    local key
    need_node . x402
    start_background facilitator node facilitator.mjs
    wait_until 60 grep -q '^http' facilitator.log
    key=$(gemotd admin create-api-key --email buyer --credits 0)
    start_gemotd GEMOT_METERING=1 GEMOT_API_SECRET=interop-secret GEMOT_X402_NETWORK="$1" \
        GEMOT_X402_FACILITATOR_URL="$(grep '^http' facilitator.log)" \
        GEMOT_X402_PAY_TO=0x1111111111111111111111111111111111111111
    isolated GEMOT_TOKEN="$key" node buy.mjs "$GEMOTD_URL/mcp"
    stop_gemotd
}

check x402-base buy_by_x402 base
check x402-sepolia buy_by_x402 base-sepolia
