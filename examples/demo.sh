#!/bin/sh
# Usage: demo.sh UNKERN
# Lists a fatbin, disassembles a kernel, edits it, patches it back in and verifies the result.
set -eu

program=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")/demo.fatbin" "$(dirname "$0")/scale.sass" "$work"
cd "$work"

unkern() { "$program" "$@"; }
say() { printf '\n# %s' "$1"; }
show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

show "unkern ls demo.fatbin"
show "unkern dis demo.fatbin --arch sm_90 -k saxpy | tee saxpy.sass"

say "One more line before the store turns negative results into zero. It needs no control code."
show "sed -i '/ STG/i FMNMX R7, R7, RZ, !PT ;' saxpy.sass"
show "unkern patch demo.fatbin saxpy.sass -o patched.fatbin"
show "unkern dis patched.fatbin --arch sm_90 -k saxpy | grep -B1 -A1 FMNMX"
show "unkern verify patched.fatbin"

say "A kernel written by hand becomes a cubin of its own."
show "unkern asm scale.sass -o scale.cubin && unkern ls scale.cubin"
