# shellcheck shell=bash
# Runs programs in a network namespace that has only loopback.

# A prefix for a command. The command keeps the process id, so it can be stopped and joined.
OFFLINE=(unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' offline)

need_offline() {
    local reason
    reason=$("${OFFLINE[@]}" true 2>&1) || skip "no network namespace can be made: $reason"
}

# beside PID COMMAND...: runs a command in the namespace of that process.
beside() {
    isolated nsenter --target "$1" --user --net --preserve-credentials "${@:2}"
}
