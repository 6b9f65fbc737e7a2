# shellcheck shell=bash
# Litestream replicates the file to a folder while four clients write, and a standby takes over from the copy.

# write_until_stopped NAME: lists each acknowledged entry in NAME.acknowledged.
write_until_stopped() {
    until [[ -e stop ]]; do
        isolated curl --silent --show-error --fail "$GEMOTD_URL/mcp" --data '{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
            "params": {"name": "write", "arguments": {"proposal_id": "load", "key": "note", "value": 1}}}' |
            jq --exit-status --raw-output .result.structuredContent.attestation_id >>"$1.acknowledged"
    done
}

has_acknowledged() {
    (($(cat ./*.acknowledged | wc -l) >= $1))
}

on_standby() {
    isolated GEMOT_OFFLINE=1 "$GEMOTD_BIN" --db "$SCRATCH/standby/gemotd.db" "$@"
}

restore_standby() {
    rm -rf standby && mkdir standby &&
        isolated litestream restore -o standby/gemotd.db "file://$SCRATCH/replica"
}

standby_has_caught_up() {
    restore_standby && on_standby audit --since checkpoint.json
}

litestream_restores_every_write() {
    need_conda litestream=0.5
    local writer writers=() expected
    call propose '{name: "load", question: "Does it hold?", voters: ["ada"], deadline_minutes: 60}'
    start_gemotd QUORUM_PROPOSAL_RATE=0
    start_background litestream litestream replicate "$SCRATCH/gemotd.db" "file://$SCRATCH/replica"
    for writer in a b c d; do
        touch "$writer.acknowledged"
        write_until_stopped "$writer" &
        writers+=($!)
    done

    # A copy from the middle of the load is whole too.
    wait_until 60 has_acknowledged 50
    wait_until 60 restore_standby
    on_standby audit
    wait_until 60 has_acknowledged $(($(cat ./*.acknowledged | wc -l) + 100))
    touch stop
    for writer in "${writers[@]}"; do
        wait "$writer"
    done

    gemotd checkpoint >checkpoint.json
    wait_until 60 standby_has_caught_up
    stop_gemotd
    cp gemotd.db.key standby/
    on_standby call vote '{"proposal_id": "load", "voter": "ada", "value": "yes"}'
    on_standby audit --since checkpoint.json
    on_standby receipt load >receipt.json
    mapfile -t expected < <(sed 's/^/--expect=/' ./*.acknowledged)
    on_standby verify receipt.json "${expected[@]}"
}

check litestream litestream_restores_every_write
