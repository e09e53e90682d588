#!/bin/sh
# Usage: demo.sh UNKERN
# Lists a fatbin, disassembles a kernel, assembles the text again and verifies the whole file.
set -eu

program=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")/demo.fatbin" "$work"
cd "$work"

unkern() { "$program" "$@"; }
show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

show "unkern ls demo.fatbin"
show "unkern dis demo.fatbin --arch sm_90 -k saxpy"

printf '\n# Without its directives, a listing assembles to bare words, which read back the same.\n'
show "unkern dis demo.fatbin --arch sm_90 -k saxpy | grep -v -e '^\.[a-z]' -e '^$' > saxpy.sass"
show "unkern asm --raw --arch sm_90 saxpy.sass -o saxpy.bin"
show "unkern dis --raw --arch sm_90 saxpy.bin | cmp - saxpy.sass && echo identical"

show "unkern verify demo.fatbin"
