# shellcheck shell=sh
# Process 1 of a container. It runs commands one at a time, and the end of its input ends the container.
# Nothing but standard input and output joins it to the host, which may be outside the engine's virtual machine.
#
#   run ID   runs ID.sh, passes its output on, and replies "ID exit N"
#   stop     kills that command
#   end      throws away what the command's processes print from now on, and replies "ID end BREACH"
#   tick     keeps the limits
control=$1 pipes=$2 mark=$3 most_processes=$4 most_memory=$5

# An engine's settings can share the host's processes, which `kill -1` would then reach.
[ $$ = 1 ] || { echo "the engine's settings give containers no process namespace of their own" >&2; exit 1; }
for program in cat grep mkfifo rm; do
    command -v "$program" >/dev/null || { echo "the image lacks $program" >&2; exit 127; }
done
# The variables come on the first line, because anyone can read a command line.
# shellcheck disable=SC2034
newline='
'
IFS= read -r line && eval "$line" || exit
exec 2>/dev/null
# shellcheck disable=SC3045
ulimit -c 0
detach=$(command -v setsid)
shell=$(command -v bash) || shell=/bin/sh

reply() { printf '\036%s %s %s\n' "$@"; }

# An engine that cannot limit memory only warns. The count of kills would then be somebody else's.
events=''
if read -r limit </sys/fs/cgroup/memory.max; then
    [ "$limit" -le "$most_memory" ] && events=/sys/fs/cgroup/memory.events
elif read -r limit </sys/fs/cgroup/memory/memory.limit_in_bytes; then
    [ "$limit" -le "$most_memory" ] && events=/sys/fs/cgroup/memory/memory.oom_control
fi

# It starts no process, so that it works when no more can be had.
patrol() {
    # This also reaps orphans.
    jobs >/dev/null
    set -- /proc/[0-9]*
    kills=$known_kills
    [ -z "$events" ] || while read -r name count; do [ "$name" != oom_kill ] || kills=$count; done <"$events"
    if [ "$kills" != "$known_kills" ]; then
        breach=memory known_kills=$kills
    elif [ $# -gt $((most_processes + 3)) ]; then
        breach=processes
    else
        return 0
    fi
    kill -s KILL -- -1
    wait
}

start() {
    mkfifo "$pipes/$id" || exit
    # shellcheck disable=SC2094
    exec 3<>"$pipes/$id" 4<"$pipes/$id"
    cat <&4 3>&- &
    pump=$!
    {
        # A shell makes its background jobs ignore these. Only bash can undo that.
        trap - INT QUIT
        (
            echo 1000 >/proc/self/oom_score_adj
            exec </dev/null >"$pipes/$id" 2>&1 3>&- 4<&-
            set -- ${detach:+"$detach"} "$shell"
            # shellcheck disable=SC1090
            . "$control/$id.sh"
        )
        # By way of the pipe, so that it comes after all of the output.
        reply "$id" exit $? >&3
    } &
    waiter=$!
}

# Either helper can be killed along with the command, or by it. The host heeds only the first "exit".
repair() {
    kill -0 "$pump" || { cat <&4 3>&- & pump=$!; }
    [ -z "$waiter" ] || kill -0 "$waiter" || { waiter=''; reply "$id" exit 137 >&3 & }
}

# Freezes the command's processes until it has them all, since a killed parent's children could not be traced.
stop() {
    doomed=" $waiter " found=yes
    kill -s STOP "$waiter"
    while [ -n "$found" ]; do
        # A process that is in the middle of a fork stops only once it has the child.
        for pid in $doomed; do
            while read -r stat <"/proc/$pid/stat"; do case ${stat##*) } in R*) ;; *) break ;; esac; done
        done
        found='' marked=$(grep -l -F "SANDBOX_COMMAND=$id" /proc/[0-9]*/environ)
        for folder in /proc/[0-9]*; do
            pid=${folder#/proc/}
            read -r stat <"$folder/stat" || continue
            # shellcheck disable=SC2086
            set -- ${stat##*) }
            case $doomed in
                *" $pid "*) continue ;;
                *" $2 "* | *" $3 "*) ;;
                *) case $marked in *"$folder/"*) ;; *) continue ;; esac ;;
            esac
            kill -s STOP "$pid"
            doomed="$doomed$pid " found=yes
        done
    done
    # shellcheck disable=SC2086
    kill -s KILL $doomed
    for pid in $doomed; do
        while read -r stat <"/proc/$pid/stat"; do case ${stat##*) } in Z*) break ;; esac; done
    done
    wait "$waiter"
}

finish() {
    kill -s KILL "$pump"
    wait "$pump"
    exec 3>&-
    # Without a reader, a server that the command started would die of SIGPIPE.
    cat <&4 >/dev/null &
    exec 4<&-
    rm -f "$pipes/$id"
    reply "$id" end "$breach"
    id=''
}

id='' known_kills=0
reply "$mark" ready "${events:+limited}"
while read -r order argument; do
    patrol
    case $order in
        run) id=$argument breach=none; start ;;
        stop) stop; repair ;;
        end) finish ;;
        tick) [ -z "$id" ] || repair ;;
    esac
done
