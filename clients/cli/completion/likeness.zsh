#compdef likeness
# Completes the arguments of likeness in zsh. The program itself says what may come next.

_likeness() {
  local -a lines described
  local result=1
  lines=("${(@f)$(command likeness __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  described=("${(@)lines[2,-1]/$'\t'/:}")
  [[ $lines[1] == files && $PREFIX == *=* ]] && _files && return # A file's name may hold an =.
  compset -P '*='
  _describe likeness described && result=0
  [[ $lines[1] == files ]] && _files && result=0
  return result
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _likeness "$@"
else
  compdef _likeness likeness
fi
