# shellcheck shell=bash
# Claude Code itself reads what `setup claude` wrote, and starts gemotd.

readonly CLAUDE_CODE=@anthropic-ai/claude-code@2.1.358

install_claude_code() {
    need_commands npm
    # Its install script puts the program for this system in place.
    npm install --prefix "$1" --no-audit --no-fund --no-update-notifier --loglevel error "$CLAUDE_CODE"
}

claude_code() {
    local folder claude
    need_offline
    need_node .
    folder=$CACHE/claude-code-$(digest <<<"$CLAUDE_CODE")
    install_once "$folder" install_claude_code
    claude=("${OFFLINE[@]}" env GEMOT_OFFLINE=1 "$folder/node_modules/.bin/claude")

    isolated "${claude[@]}" mcp add other -- false
    cp .claude.json before.json
    gemotd setup claude
    gemotd setup claude --uninstall
    cmp .claude.json before.json

    gemotd setup claude
    isolated "${claude[@]}" mcp list | tee connected.log
    grep --quiet '^gemotd: .* Connected$' connected.log

    gemotd setup claude --uninstall
    isolated "${claude[@]}" mcp list | tee removed.log
    expect_equal "the servers left" "$(grep -oE '^(gemotd|other):' removed.log)" other:
    [[ ! -e .claude/skills ]] || fail "the skills are still there"
}

check claude-code claude_code
