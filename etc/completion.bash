# shellcheck shell=bash
# Bash completion for cuboidfs. The commands and their arguments are read from its help.

_cuboidfs_offer() {
    local word
    while read -r word; do
        [[ $word != "$1"* ]] || COMPREPLY+=("$(printf %q "$word")")
    done
}

_cuboidfs() {
    local program=$1 current=$2 usage folder=
    local store=${COMP_WORDS[2]/#\~/$HOME}
    COMPREPLY=()
    read -ra usage < <("$program" --help | grep -F "  cuboidfs ${COMP_WORDS[1]} ")

    if [[ $current == -* ]]; then
        _cuboidfs_offer "$current" < <(printf '%s\n' -f -o --help --version)
    elif [[ $3 == -o ]]; then
        _cuboidfs_offer "$current" < <(printf '%s\n' ro allow_other)
    elif ((COMP_CWORD == 1)); then
        _cuboidfs_offer "$current" < <("$program" --help | awk '$1 == "cuboidfs" && $2 ~ /^[a-z]/ { print $2 }')
        compopt -o plusdirs 2>/dev/null
    elif [[ ${usage[COMP_CWORD]} == CUBE ]]; then
        _cuboidfs_offer "$current" < <(ls "$store/cubes" 2>/dev/null)
    elif [[ ${usage[COMP_CWORD]} == PATH ]]; then
        [[ $current != */* ]] || folder=${current%/*}/
        _cuboidfs_offer "$current" < <("$program" query "$store" "${COMP_WORDS[3]}" "$folder" 2>/dev/null |
            FOLDER=$folder awk '{ print ENVIRON["FOLDER"] $0 }')
        compopt -o nospace 2>/dev/null
    else
        compopt -o dirnames 2>/dev/null
    fi
    return 0
}

complete -F _cuboidfs cuboidfs
