# shellcheck shell=bash
# The official MCP and A2A clients each hold a deliberation, and `gemotd verify` accepts the receipt they fetch.

# deliberate TRANSPORT CLIENT_COMMAND...
deliberate() {
    local transport=$1 secret=interop-secret status
    shift
    if [[ $transport == stdio ]]; then
        gemotd_command
        isolated "$@" stdio "${GEMOTD[@]}" serve >kept.json
    else
        start_gemotd GEMOT_API_SECRET="$secret"
        # Otherwise the client's success would say nothing about its token.
        status=$(isolated curl --silent --output /dev/null --write-out '%{http_code}' \
            --json '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' "$GEMOTD_URL/mcp")
        expect_equal "status without the secret" "$status" 401
        isolated GEMOT_TOKEN="$secret" "$@" "$transport" "$GEMOTD_URL/mcp" >kept.json
        stop_gemotd
    fi

    jq .receipt kept.json >receipt.json
    gemotd verify receipt.json --key "$(jq -r .key kept.json)" --expect "$(jq -r .last_vote kept.json)" \
        --ref release-policy --outcome "Ship weekly"
}

# python_client TRANSPORT PROTOCOL
python_client() {
    need_python "$INTEROP/python/mcp.txt"
    deliberate "$1" "$PYTHON" "$INTEROP/python/deliberate.py" "$2"
}

# typescript_client TRANSPORT PROTOCOL PACKAGE
typescript_client() {
    need_node .
    deliberate "$1" node "with-$3.mjs" "$2"
}

# a2a_client VERSION
a2a_client() {
    need_python "$INTEROP/python/mcp.txt"
    deliberate http "$PYTHON" "$INTEROP/python/over_a2a.py" "$1"
}

for transport in stdio http; do
    # The first begins with the `initialize` handshake; the second has none.
    for protocol in 2025-11-25 2026-07-28; do
        check "python-$transport-$protocol" python_client "$transport" "$protocol"
        check "ts-client-$transport-$protocol" typescript_client "$transport" "$protocol" client
    done
    # Version 1 of the TypeScript client knows only the handshake.
    check "ts-sdk-$transport-2025-11-25" typescript_client "$transport" 2025-11-25 sdk
done
check ts-sdk-sse-2025-11-25 typescript_client sse 2025-11-25 sdk
check a2a-1.0 a2a_client 1.0
check a2a-0.3 a2a_client 0.3
