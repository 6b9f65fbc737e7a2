# shellcheck shell=bash
# The scenarios of the official MCP conformance suite that need none of its fixture tools.

# conformance PROTOCOL SCENARIO
conformance() {
    need_node .
    start_gemotd
    isolated node_modules/.bin/conformance server --url "$GEMOTD_URL/mcp" --spec-version "$1" --scenario "$2" \
        --expected-failures "$INTEROP/conformance-expected-failures.yml" --output-dir results
    # The suite also exits with 0 when it skips a whole scenario.
    jq --exit-status 'any(.status == "SUCCESS")' results/*/checks.json
    stop_gemotd
}

for scenario in server-initialize ping tools-list prompts-list dns-rebinding-protection; do
    check "conformance-2025-11-25-$scenario" conformance 2025-11-25 "$scenario"
done
for scenario in tools-list prompts-list dns-rebinding-protection http-header-validation server-sse-multiple-streams \
    server-stateless caching; do
    check "conformance-2026-07-28-$scenario" conformance 2026-07-28 "$scenario"
done
