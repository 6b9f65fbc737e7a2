#!/bin/sh
# Installs gemotd for this user. It needs no root, and running it again replaces the program.
set -eu

usage() {
    cat <<'TEXT'
Usage: install.sh [--dir FOLDER] [--binary FILE | --debug]

  --dir FOLDER   where the program goes (default: ~/.local/bin)
  --binary FILE  install this program, and build nothing
  --debug        build without optimising, which is sooner done and slower to run
TEXT
}

fail() {
    printf 'error: %s\n' "$1" >&2
    exit 1
}

misuse() {
    printf 'error: %s\n' "$1" >&2
    usage >&2
    exit 2
}

quoted() {
    printf "'%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")"
}

folder='' binary='' debug=''
while [ $# -gt 0 ]; do
    case $1 in
        --dir | --binary)
            [ -n "${2:-}" ] || misuse "$1 needs a value"
            if [ "$1" = --dir ]; then folder=$2; else binary=$2; fi
            shift
            ;;
        --debug) debug=yes ;;
        -h | --help) usage && exit ;;
        *) misuse "unknown argument: $1" ;;
    esac
    shift
done
[ -z "$binary" ] || [ -z "$debug" ] || misuse "--debug is for a build, and --binary builds nothing"
folder=${folder:-${HOME:?set it, or name a folder with --dir}/.local/bin}
case $folder in
    /*) ;;
    *) folder=$PWD/$folder ;;
esac

checkout=$(dirname -- "$0")
if [ -n "$binary" ]; then
    [ -f "$binary" ] || fail "$binary is not a file"
else
    grep -qs '^name = "gemotd"' "$checkout/Cargo.toml" ||
        fail "this script is not in gemotd's source folder. Run it from there, or name a built program with --binary."
    command -v cargo >/dev/null ||
        fail "cargo is missing. Install Rust (https://rustup.rs), or name a built program with --binary."
fi
[ ! -d "$folder/gemotd" ] || fail "$folder/gemotd is a folder. Name another place with --dir."

# The program is made ready beside its place and then renamed, so a running or working copy is never harmed.
stage=$(mkdir -p "$folder" && mktemp -d "$folder/.gemotd.XXXXXX") ||
    fail "cannot write to $folder. Name another folder with --dir."
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM
# Spelled as on the PATH: with no `.`, `..` or last slash.
folder=$(cd "$folder" && pwd)
if [ -n "$binary" ]; then
    mkdir "$stage/bin"
    cp -- "$binary" "$stage/bin/gemotd"
else
    # Without this PATH, cargo advises adding the temporary folder to yours.
    PATH=$PATH:$stage/bin cargo install --locked --no-track --path "$checkout" --root "$stage" ${debug:+--debug}
fi
chmod 755 "$stage/bin/gemotd"
version=$("$stage/bin/gemotd" --version </dev/null) || version=''
case $version in
    'gemotd '*) mv -f "$stage/bin/gemotd" "$folder/gemotd" ;;
    *) fail "that program is not gemotd, or was built for another system. Nothing was replaced." ;;
esac

printf 'Installed %s as %s\n' "$version" "$folder/gemotd"
if [ "$(command -v gemotd)" != "$folder/gemotd" ]; then
    printf '\n%s\n  %s\n' "Your shell does not find it yet. Run this, and add it to your shell's profile:" \
        "export PATH=$(quoted "$folder"):\"\$PATH\""
fi
cat <<'TEXT'

Next:
  gemotd demo            run a whole decision, and verify its receipt
  gemotd setup claude    connect your agent (or cursor, codex, kiro, opencode)
TEXT
