# shellcheck shell=bash
# Headless Chromium signs in, opens each page, watches a vote arrive, and finds hostile text inert.

pages_in_chromium() {
    local secret=interop-secret
    need_commands chromium
    need_python "$INTEROP/python/browser.txt"
    start_gemotd GEMOT_API_SECRET="$secret"
    gemotd_command
    TIME_LIMIT=300 isolated "$PYTHON" "$INTEROP/python/browse.py" "$(command -v chromium)" "$GEMOTD_URL" "$secret" \
        "${GEMOTD[@]}"
    stop_gemotd
}

check pages-chromium pages_in_chromium
