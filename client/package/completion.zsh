#compdef nvvmc nvvmd
# zsh completion for nvvmc and nvvmd. It reads their --help, so it fits any version.

local -a command=($words[1]) choices
local line name

case $words[CURRENT-1] in
-a | --arch | -mcpu) choices=(native sm_{75,80,86,87,89,90,90a,100,100a,103,110,120,120a,121}) ;;
--emit) choices=(ptx cubin ltoir fatbin object ir sass) ;;
--backend) choices=(auto nvvm llvm) ;;
--atomics) choices=(auto strict relaxed) ;;
-fp-contract | --fp-contract) choices=(on fast off) ;;
--priority) choices=(interactive normal background) ;;
--sharing) choices=(user group all) ;;
esac

if [[ $service == nvvmc && $CURRENT -gt 2 ]]; then
    command+=($words[2])
    # Another command comes after run's own flags, or after the launcher's.
    local -i at=${words[(ib:3:)[^-]*]}
    [[ $words[2] == *nvcc* ]] && at=2
    if [[ $words[2] == (run|--*|*nvcc*) && ( $at -le $CURRENT || -z $PREFIX ) ]]; then
        shift $((at > CURRENT ? CURRENT - 1 : at - 1)) words
        ((CURRENT = at > CURRENT ? 1 : CURRENT - at + 1))
        _normal
        return
    fi
fi

if (( ! $#choices )) && [[ $PREFIX == -* || $service:$CURRENT == nvvmc:2 ]]; then
    for line in ${(M)${(f)"$($command --help 2>/dev/null)"}:#  *}; do
        line=${line##[[:space:]]#}
        for name in ${(s:, :)${line%%  *}}; do
            choices+=("${name%% *}:${${line#*  }##[[:space:]]#}")
        done
    done
fi
[[ $service:$CURRENT == nvvmc:2 ]] &&
    choices+=('nvcc:launch the CUDA compiler' '--explain:say why the launcher missed')

_describe argument choices || _files
