#!/bin/sh
# Usage: demo.sh UNKERN
# Lists a fatbin, disassembles a kernel, edits it, patches it back in and verifies the result. It runs
# the kernel on the CPU before and after.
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

say "It computes y = 2 * x + y. With no GPU at hand, the CPU runs that very code."
arguments="--arch sm_90 -k saxpy --grid 1 --block 32 i32:4 f32:2 4xf32:1,-2,3,-4 4xf32:0.5"
show "unkern launch demo.fatbin $arguments"

say "One more line before the store turns negative results into zero. It needs no control code."
show "sed -i '/ STG/i FMNMX R7, R7, RZ, !PT ;' saxpy.sass"
show "unkern patch demo.fatbin saxpy.sass -o patched.fatbin"
show "unkern dis patched.fatbin --arch sm_90 -k saxpy | grep -B1 -A1 FMNMX"
show "unkern verify patched.fatbin"
show "unkern launch patched.fatbin $arguments"

say "A kernel written by hand becomes a cubin of its own."
show "unkern asm scale.sass -o scale.cubin && unkern ls scale.cubin"
show "unkern launch scale.cubin --grid 1 --block 4 4xf32:1,2,3,4 f32:2.5"
