# Completes the arguments of likeness in bash. The program itself says what may come next.
# shellcheck shell=bash

_likeness() {
  local words lines line
  # The dot keeps a last word that is still empty. COMP_WORDS would be cut at each = and :.
  # shellcheck disable=SC2162 # A backslash joins the parts of a word.
  read -a words <<<"${COMP_LINE:0:COMP_POINT}."
  words[-1]=${words[-1]%.}
  mapfile -t lines < <(command likeness __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  for line in "${lines[@]:1}"; do
    COMPREPLY+=("${2%"${2##*=}"}${line%%$'\t'*}")
  done
  if [[ ${lines[0]-} == files ]]; then compopt -o default 2>/dev/null; fi
  return 0
}

complete -F _likeness likeness
