# shellcheck shell=bash
# Expects install.sh to be loaded.

# need_mppx FOLDER: fills FOLDER with the scripts of mpp/ and their packages, and puts Node 22 or later on PATH.
need_mppx() {
    local major packages
    major=$(node --print 'parseInt(process.versions.node)' 2>/dev/null || echo 0)
    ((major >= 22)) || need_conda nodejs=22
    packages=$CACHE/mpp-$(cat "$INTEROP"/mpp/package{,-lock}.json | digest)
    install_once "$packages" install_mppx
    cp "$INTEROP"/mpp/*.mjs "$INTEROP/mpp/tsconfig.json" "$1"
    ln -sfn "$packages/node_modules" "$1/node_modules"
}

install_mppx() {
    need_commands npm
    mkdir "$1"
    cp "$INTEROP"/mpp/package{,-lock}.json "$1"
    (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error)
}
