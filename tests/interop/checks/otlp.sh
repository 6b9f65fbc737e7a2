# shellcheck shell=bash
# otel-tui, which embeds the OpenTelemetry Collector's receiver, shows a proposal's trace.

terminal() {
    isolated LANG=C.UTF-8 tmux -S "$SCRATCH/tmux.socket" -f /dev/null "$@"
}

# screen_shows PATTERN
screen_shows() {
    terminal capture-pane -p >"$SCRATCH/screen.log"
    grep -qE "$1" "$SCRATCH/screen.log"
}

print_two_free_ports() {
    python3 -c 'import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(each.getsockname()[1] for each in held))'
}

otlp_receiver_shows_trace() {
    need_commands python3 tmux
    command -v otel-tui >/dev/null || need_conda otel-tui
    local http grpc span
    read -r http grpc < <(print_two_free_ports)
    # The collector takes a hangup as a request to reload, so it must be ended before its terminal is.
    trap 'terminal run-shell "kill -KILL #{pane_pid}" || true; stop_background' EXIT
    terminal new-session -d -x 200 -y 60 \
        otel-tui --host 127.0.0.1 --http "$http" --grpc "$grpc" --disable-internal-metrics
    wait_until 20 isolated curl --silent --output /dev/null "http://127.0.0.1:$http"

    call propose '{name: "ship", question: "Ship it?", voters: ["ada"], deadline_minutes: 5}'
    call write '{proposal_id: "ship", key: "plan", value: 1}'
    call vote '{proposal_id: "ship", voter: "ada", value: "yes"}'
    call resolve '{proposal_id: "ship"}'
    start_gemotd OTEL_EXPORTER_OTLP_ENDPOINT="http://127.0.0.1:$http"

    wait_until 20 screen_shows 'gemotd .*proposal'
    terminal send-keys Down Enter
    wait_until 20 screen_shows 'Trace Timeline'
    # The trace id of `ship`, from Python's uuid.uuid5.
    for span in 972bd96b492855e999679aff6e6ed9ed proposal blackboard.write vote resolve; do
        wait_until 5 screen_shows "\\b$span\\b"
    done
    stop_gemotd
}

check otlp otlp_receiver_shows_trace
