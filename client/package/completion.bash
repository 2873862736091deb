# bash completion for nvvmc and nvvmd. It reads their --help, so it fits any version.

# The first column of a --help: flags without their values, or else subcommands.
_nvvmd_flags() {
    "$@" --help 2>/dev/null | sed -n '/^ *-/{s/^ *//; s/  .*//; s/ [A-Za-z][^ ,]*//g; s/,//g; p}'
}

_nvvmd_subcommands() {
    "$1" --help 2>/dev/null | sed -n 's/^  \([a-z-]*\)  .*/\1/p'
}

_nvvmd_values() {
    case $1 in
    -a | --arch | -mcpu) echo native sm_{75,80,86,87,89,90,90a,100,100a,103,110,120,120a,121} ;;
    --emit) echo ptx cubin ltoir fatbin object ir sass ;;
    --backend) echo auto nvvm llvm ;;
    --atomics) echo auto strict relaxed ;;
    -fp-contract | --fp-contract) echo on fast off ;;
    --priority) echo interactive normal background ;;
    --sharing) echo user group all ;;
    esac
}

_nvvmd() {
    local command=("$1") word=$2 flag=$3 choices at

    # bash makes a word of the = in --emit=ptx.
    [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=

    if [[ ${1##*/} == nvvmc ]]; then
        if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
            choices="$(_nvvmd_subcommands "$1") help nvcc --explain --help --version"
        fi
        command+=("${COMP_WORDS[1]}")
    fi

    # Another command comes after run's own flags, or after the launcher's.
    if [[ ! $choices && ${command[1]} =~ ^(run$|--|.*nvcc) ]]; then
        for ((at = 1; at <= COMP_CWORD; at++)); do
            [[ ${COMP_WORDS[at]} == -* || $at:${COMP_WORDS[at]} == 1:run ]] && continue
            declare -F _command_offset >/dev/null && _command_offset $at
            return
        done
    fi

    choices=${choices:-$(_nvvmd_values "$flag")}
    [[ ! $choices && $word == -* ]] && choices=$(_nvvmd_flags "${command[@]}")
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _nvvmd nvvmc nvvmd
