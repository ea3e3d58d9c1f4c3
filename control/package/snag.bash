# shellcheck shell=bash
# Bash completion for snag. Commands, options and rule keys come from snag's own --help.

# Offers the lines of standard input that begin with $1. They are never expanded.
_snag_offer() {
    local candidate
    while IFS= read -r candidate; do
        if [[ $candidate == "$1"* ]]; then
            COMPREPLY+=("$candidate")
        fi
    done
}

# Offers the ids that `snag $3 --json` lists, quoted for the shell. $4... go to that command.
_snag_offer_ids() {
    local id
    _snag_offer "$2" < <("$1" "${@:3}" --json 2>/dev/null |
        sed -n 's/^      "id": "\{0,1\}\([^"\\,]*\)"\{0,1\},\{0,1\}$/\1/p' |
        while IFS= read -r id; do printf '%q\n' "$id"; done)
}

_snag() {
    local snag=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} socket=() i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _snag_offer "$word" < <("$snag" --help | sed -n 's/^  \([a-z]\{2,\}\)   *[a-z].*/\1/p
            $a--help
            $a--version')
        return
    fi

    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == --socket ]]; then
            socket=(--socket "${COMP_WORDS[i + 1]}")
        elif [[ ${COMP_WORDS[i]} == -- ]]; then
            if declare -F _command_offset >/dev/null; then
                _command_offset $((i + 1))
            elif ((COMP_CWORD == i + 1)); then
                _snag_offer "$word" < <(compgen -c -- "$word")
            fi
            return
        fi
    done

    if [[ $word == -* ]]; then
        _snag_offer "$word" < <("$snag" "$command" --help 2>/dev/null |
            sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
    elif [[ $previous == --socket || $previous == = ]]; then
        return
    elif [[ $command == rm || $command == wait || ($command == add && $previous == add) ]]; then
        _snag_offer_ids "$snag" "$word" rules "${socket[@]}"
    elif [[ $command == cut ]]; then
        _snag_offer_ids "$snag" "$word" conns "${socket[@]}"
        if [[ $word == [a-z]* ]]; then
            _snag_offer "$word" < <(printf '%s=\n' side port peer unix process node peer_node sni)
            compopt -o nospace 2>/dev/null
        fi
    elif [[ $command == clock && $previous == clock ]]; then
        _snag_offer "$word" < <(printf '%s\n' freeze resume advance skew set reset)
    elif [[ $command == service && $previous != service ]]; then
        _snag_offer "$word" < <(printf '%s\n' pause resume stop kill start restart disconnect reconnect)
    elif [[ $command == service || $command == partition || $previous == --node ]]; then
        _snag_offer "$word" < <("$snag" nodes "${socket[@]}" 2>/dev/null | sed -n '2,$s/ .*//p')
    elif [[ $command == doctor ]]; then
        _snag_offer "$word" < <(compgen -c -- "$word")
    elif [[ $command == add ]]; then
        _snag_offer "$word" < <(
            "$snag" add --help | sed -n 's/^  \([a-z0-9_]*=\).*/\1/p'
            printf '%s\n' 'then' pass
        )
        if [[ ${COMPREPLY[0]} == *= ]]; then
            compopt -o nospace 2>/dev/null
        fi
    fi
}

complete -o default -F _snag snag
