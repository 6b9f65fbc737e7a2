# shellcheck shell=bash
# Runs gemotd and its peers for one check. Expects GEMOTD_BIN, and SCRATCH as the check's own folder.
# Nothing inherits the caller's environment, so no key, proxy or configuration of theirs can take part.

# isolated [NAME=VALUE]... COMMAND...: runs a peer, with a time limit so that a hang is a failure.
isolated() {
    timeout --verbose --foreground --kill-after 5 "${TIME_LIMIT:-120}" env -i HOME="$SCRATCH" PATH="$PATH" "$@"
}

# gemotd_command [NAME=VALUE]...: sets the array GEMOTD to the command that starts gemotd on this check's database.
gemotd_command() {
    GEMOTD=(env -i HOME="$SCRATCH" GEMOT_OFFLINE=1 "$@" "$GEMOTD_BIN" --db "$SCRATCH/gemotd.db")
}

gemotd() {
    gemotd_command
    isolated "${GEMOTD[@]}" "$@"
}

# start_background NAME COMMAND...: starts a server that ends with the check. Sets PID; its output is in NAME.log.
start_background() {
    : >"$SCRATCH/$1.log"
    env -i HOME="$SCRATCH" PATH="$PATH" "${@:2}" >>"$SCRATCH/$1.log" 2>&1 &
    PID=$!
}

# Asks the shell which servers are still running, because the id of one that has ended may be another process's by now.
stop_background() {
    local pid
    for pid in $(jobs -pr); do
        kill -KILL "$pid" 2>/dev/null || true
    done
    wait 2>/dev/null
}

# wait_until SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "still not true after $1 seconds: ${*:2}"
        sleep 0.05
    done
}

has_ended() {
    ! kill -0 "$1" 2>/dev/null
}

# start_gemotd [NAME=VALUE]...: serves HTTP on a free loopback port, and sets GEMOTD_URL.
start_gemotd() {
    gemotd_command "$@"
    start_background gemotd "${GEMOTD[@]}" http --addr 127.0.0.1:0
    gemotd_pid=$PID
    wait_until 20 read_gemotd_url
}

read_gemotd_url() {
    local line
    # `read` yields only whole lines, so a port that is half written is never taken.
    while read -r line; do
        if [[ $line == "listening on "* ]]; then
            # shellcheck disable=SC2034 # The caller reads it.
            GEMOTD_URL=${line#listening on }
            return
        fi
    done <"$SCRATCH/gemotd.log"
    ! has_ended "$gemotd_pid" || fail "gemotd ended before it listened"
    return 1
}

# Fails unless gemotd was still running and shuts down cleanly.
stop_gemotd() {
    kill "$gemotd_pid"
    wait_until 20 has_ended "$gemotd_pid"
    wait "$gemotd_pid" || fail "gemotd ended with status $?"
}

# call TOOL [JQ_ARG]... FILTER: one tool call from the shell. jq builds the arguments, so any text is quoted safely.
call() {
    jq --null-input "${@:2}" | gemotd call "$1" -
}

# expect_equal WHAT ACTUAL EXPECTED
expect_equal() {
    [[ $2 == "$3" ]] || fail "$1: expected <$3>, got <$2>"
}
