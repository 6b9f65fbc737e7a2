# shellcheck shell=bash
# A verifier that shares no code with gemotd, run as `SCRIPT RECEIPT [KEY]`, agrees with it about receipts.
# shellcheck disable=SC2016 # The $names in single quotes are jq's.

need_verifier() {
    [[ -n ${GEMOT_TEST_VERIFIER:-} ]] || skip "GEMOT_TEST_VERIFIER is not set"
    need_python "$INTEROP/python/verifier.txt"
}

verify_independently() {
    local key
    key=$(call admin '{action: "replica_pubkey"}' | jq -r .public_key_hex)
    isolated "$PYTHON" "$GEMOT_TEST_VERIFIER" "$1" "$key"
}

expect_accepted() {
    local verdict
    verdict=$(verify_independently "$1")
    expect_equal "verdict on $1" "$verdict" "ok: $(jq '.entries | length' "$1") entries"
}

# expect_refused CODE JQ_EDIT: the code must match, because a crash of the verifier is no refusal.
expect_refused() {
    local verdict
    jq "$2" receipt.json >edited.json
    if verdict=$(verify_independently edited.json 2>&1); then
        fail "the verifier accepted the edit $2"
    fi
    [[ $verdict == "invalid: $1"* ]] || fail "after the edit $2: expected $1, got <$verdict>"
}

write_demo_receipt() {
    local id
    id=$(gemotd demo --json | jq -r .deliberation_id)
    gemotd receipt "$id" >receipt.json
}

verifier_accepts_demo() {
    need_verifier
    write_demo_receipt
    expect_accepted receipt.json
}

# Hashes cover exact bytes, so these are ids that JSON libraries escape or normalise differently.
verifier_accepts_awkward() {
    need_verifier
    local agents=('say "no"' 'back\slash' '<a>&/b' '投票者 🗳️' $'e\xcc\x81' $'line\xe2\x80\xa8break') agent id position
    id=$(call deliberation '{action: "create", topic: "Tabs\tor\nspaces?"}' | jq -r .deliberation_id)
    position=$(call participate --arg id "$id" \
        '{action: "submit_position", deliberation_id: $id, agent_id: "ada", content: "Tabs"}' | jq -r .position_id)
    call participate --arg id "$id" \
        '{action: "submit_position", deliberation_id: $id, agent_id: "bo", content: "Unpublished", draft: true}'
    for agent in "${agents[@]}"; do
        call participate --arg id "$id" --arg agent "$agent" --arg position "$position" \
            '{action: "vote", deliberation_id: $id, agent_id: $agent, position_id: $position, value: 1}'
    done
    call deliberation --arg id "$id" '{action: "close", deliberation_id: $id}'
    gemotd receipt "$id" >receipt.json

    expect_equal "withheld entries" "$(jq -c '[.entries[].withheld // empty]' receipt.json)" '["draft"]'
    expect_equal "lines that show the draft" "$(grep -c Unpublished receipt.json || true)" 0
    expect_equal "voters" \
        "$(jq -r '.entries[] | select(.header | fromjson.kind == "vote") | .payload | fromjson.agent_id' receipt.json)" \
        "$(printf '%s\n' "${agents[@]}")"
    expect_accepted receipt.json
}

verifier_refuses_edits() {
    need_verifier
    write_demo_receipt
    expect_refused altered_payload \
        'first(.entries[] | select(.header | fromjson.kind == "vote")).payload |= (fromjson | .value += 1 | tojson)'
    expect_refused incomplete 'del(.entries[-1])'
    expect_refused bad_signature '.seal.signature = .checkpoint.signature'
}

check verifier-accepts-demo verifier_accepts_demo
check verifier-accepts-awkward verifier_accepts_awkward
check verifier-refuses-edits verifier_refuses_edits
