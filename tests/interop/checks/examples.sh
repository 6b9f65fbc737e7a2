# shellcheck shell=bash
# Each program in examples/ does what it says. GitHub and the models are stand-ins.
# shellcheck disable=SC2016 # The $names in single quotes are jq's, or the inner script's.

EXAMPLES=$INTEROP/../../examples

public_key() {
    call admin '{action: "replica_pubkey"}' | jq -r .public_key_hex
}

example_meeting() {
    need_python "$INTEROP/python/verifier.txt"
    gemotd_command
    isolated "$PYTHON" "$EXAMPLES/meeting.py" "${GEMOTD[@]}" >summary.json
    gemotd receipt "$(jq -r .deliberation_id summary.json)" >receipt.json
    gemotd verify receipt.json --outcome "Wednesday 14:00"
    expect_equal "lines with an hour that nobody offered" "$(grep -c "Friday 16:00" receipt.json || true)" 0
}

example_check_receipt() {
    need_python "$INTEROP/python/verifier.txt"
    local edit verdict
    gemotd receipt "$(gemotd demo --json | jq -r .deliberation_id)" >receipt.json
    isolated "$PYTHON" "$EXAMPLES/check_receipt.py" receipt.json "$(public_key)"
    for edit in '.entries[3].payload += " "' 'del(.entries[-1])' '.checkpoint.signature = .seal.signature'; do
        jq "$edit" receipt.json >edited.json
        verdict=$(isolated "$PYTHON" "$EXAMPLES/check_receipt.py" edited.json "$(public_key)" 2>&1 || true)
        [[ $verdict == "invalid: "* ]] || fail "after the edit $edit: $verdict"
    done
}

example_pull_request() {
    need_python "$INTEROP/python/verifier.txt"
    local token
    start_background model "$PYTHON" "$INTEROP/python/stand_in_model.py"
    wait_until 20 grep -q /v1 model.log
    jq -n --arg url "$(head -1 model.log)" '{analysis: {model: "a"}, models: ({a: "a", b: "b"} |
        map_values({provider: "local", model: ., apiBase: $url, context: 32000}))}' >config.json
    token=$(gemotd admin create-api-key --email ci)
    start_gemotd GEMOT_CONFIG="$SCRATCH/config.json" GEMOT_API_SECRET=secret

    mkdir bin
    ln -s "$GEMOTD_BIN" bin/gemotd
    printf '+lock();\n' >change.diff
    printf '%s\n' '#!/bin/sh' \
        'case $2 in view) echo 4f2a ;; diff) cat change.diff ;; comment) cp "$5" posted.md ;; esac' >bin/gh
    chmod +x bin/gh
    isolated PATH="$SCRATCH/bin:$PATH" GEMOT_OFFLINE=1 GEMOT_URL="$GEMOTD_URL" GEMOT_TOKEN="$token" \
        "$EXAMPLES/pull-request.sh" 7

    cat posted.md
    grep -q '^    .*The lock is held too long' posted.md
    grep -q 'Outcome: \*\*APPROVE' posted.md
    curl --fail --silent --noproxy '*' "$(grep -o 'http://.*/join/.*' posted.md)" >/dev/null
    gemotd verify receipt.json --key "$(public_key)" --input change.diff --ref 4f2a --outcome APPROVE --min-approvals 2
    if gemotd verify receipt.json --min-approvals 3; then
        fail "a gate of two passed for one of three"
    fi
}

check example-meeting example_meeting
check example-check-receipt example_check_receipt
check example-pull-request example_pull_request
