# bash completion for mitaudit(8)
# shellcheck shell=bash

_mitaudit() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local verb='' action='' words='' kind='' flaws='' path i

    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --config | --state-dir | --root | --since | --reason | --flaw | --html | --csv | --silent-after | --test | --with | --on | --off) ((i++)) ;;
        --) kind=-c ;;
        -*) ;;
        *) [[ $verb ]] && action=${action:-${COMP_WORDS[i]}} || verb=${COMP_WORDS[i]} ;;
        esac
    done
    for path in /sys/devices/system/cpu/vulnerabilities/*; do
        [[ -e $path ]] && flaws+=" ${path##*/}"
    done

    case $kind:$previous:$current:$verb:$action in
    -c:*) ;;
    :--root:* | :--state-dir:*) kind=-d ;;
    :--config:* | :--expect:* | :--html:* | :--csv:*) kind=-f ;;
    :--flaw:*) words=$flaws ;;
    :--test:*) words=$("$1" hooks 2>/dev/null | awk '$2 == "runs" { print $1 }') ;;
    :--since:* | :--reason:* | :--silent-after:* | :--gate:* | :--with:* | :--on:* | :--off:*) ;;
    :--show:*)
        words='todo alerts next-boot rollouts silent missing warnings weaker microcode lost cost waivers groups
            hosts events all'
        ;;
    :*:-*:*:*)
        words='--json --config --state-dir --root --help --version'
        case $verb in
        status | '') words+=' --all --prometheus' ;;
        history) words+=' --since' ;;
        ack) words+=' --reason' ;;
        cost) words+=' --all --with' ;;
        next-boot) words+=' --losses-only' ;;
        hooks) words+=' --test' ;;
        fleet) words+=' --flaw --html --csv --silent-after --show --since --expect --gate' ;;
        probe) words+=' --save' ;;
        baseline) words+=' --on --off' ;;
        daemon) words+=' --once' ;;
        esac
        ;;
    *::) words='status diff check history ack hooks config probe cost baseline next-boot fleet daemon' ;;
    *:status: | *:ack:) words="$flaws microcode" ;;
    *:baseline:) words='list show export import' ;;
    *:baseline:show) words=$("$1" baseline list 2>/dev/null | awk '/^$/ { exit } NR > 1 && /^  [^ ]/ { print $1 }') ;;
    *:diff:* | *:baseline:import | *:fleet:* | *:config:) kind=-f ;;
    esac

    if [[ $kind ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen "$kind" -- "$current")
    else
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    fi
}

complete -F _mitaudit mitaudit
