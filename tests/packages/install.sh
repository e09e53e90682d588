#!/bin/bash
# Usage: install.sh BUILD VERSION
# Installs a build, moves it, and uses it from an empty folder.
set -eux

here=$(dirname "$(realpath "$0")")
demo=$here/../../examples/demo.fatbin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$1" --prefix "$work/first"
cd "$work"
mv first prefix
PATH=$work/prefix/bin:$PATH

[[ $(unkern --version) == "unkern $2" ]]

cmake -S "$here/consumer" -B build -DCMAKE_PREFIX_PATH="$work/prefix" -DWANTED_VERSION="$2"
cmake --build build
build/consumer <"$demo" >listing
unkern dis "$demo" | cmp - listing

# The stand-in for CUDA has moved too.
unkern asm "$here/../../examples/scale.sass" -o scale.cubin
"${CXX:-c++}" "$here/../../examples/launch.cpp" -o launch -ldl
[[ $(unkern run -- ./launch scale.cubin) == '2.5 5 7.5 10' ]]

# Each long option of each command is in the manual and in the three shells' completions.
page=$(sed 's/\\-/-/g' prefix/share/man/man1/unkern.1)
# shellcheck source=/dev/null
source prefix/share/bash-completion/completions/unkern
offers() {
  COMP_WORDS=(unkern "$@")
  COMP_CWORD=$#
  _unkern unkern "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
  echo "${COMPREPLY[*]}"
}
commands=$(unkern --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p' | xargs)
[[ $commands == "ls extract dis "* && $(offers '') == "$commands" ]]
[[ $(offers dis --style t) == triton && $(offers ls --arch sm_90) == 'sm_90 sm_90a' ]]
set +x
for command in $commands; do
  for option in $(unkern "$command" --help | grep -oP '^  (-\w,)?\K--[\w-]+'); do
    [[ " $(offers "$command" --) " == *" $option "* && ${page#*".SS $command"} == *"$option"* ]] &&
      grep -q -- "${option}[=[]" prefix/share/zsh/site-functions/_unkern &&
      grep -q -- "from $command'.* -l ${option#--} " prefix/share/fish/*/unkern.fish &&
      continue
    echo "$command $option is missing from the manual or from some completions" >&2
    exit 1
  done
done
