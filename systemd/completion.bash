# bash completion for unstale(1)
# shellcheck shell=bash

_unstale() {
    local current=$2 previous=$3 words

    if ((COMP_CWORD == 1)); then
        words='run retry replay sweep check explain init audit status wait --help --version'
    elif [[ $previous == @(-c|--config|--file|--socket) ]]; then
        compopt -o default
        return
    else
        # Options come from the program's help, so that the two cannot drift apart.
        words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -nE 's/^ +(-[a-z], )?(--[a-z-]+).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _unstale unstale
