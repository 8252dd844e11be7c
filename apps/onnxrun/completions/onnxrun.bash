# Bash completion for onnxrun. Flags and their choices are read from --help, so they are never out of date.

_onnxrun() {
  local commands="run batch inspect bench verify test"
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=run words=
  [[ " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=${COMP_WORDS[1]}

  if [[ $word == -* ]]; then
    words="--help $("${COMP_WORDS[0]}" "$command" --help | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')"
    ((COMP_CWORD == 1)) && words+=" --version"
  elif [[ $previous =~ ^--[a-z-]+$ ]]; then
    words=$("${COMP_WORDS[0]}" "$command" --help | sed -nE "s/^  $previous ([a-z0-9]+(\|[a-z0-9]+)+) .*/\1/p" | tr '|' ' ')
  elif ((COMP_CWORD == 1)); then
    words=$commands
  fi

  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  if ((COMP_CWORD == 1 && ${#COMPREPLY[@]} > 0)); then
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
  fi
}

complete -o default -o filenames -F _onnxrun onnxrun
