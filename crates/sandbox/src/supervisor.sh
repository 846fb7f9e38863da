# Runs a sandbox's commands, one at a time. It needs only a POSIX shell.
# $1 is the folder of requests, and $2 a limit on threads, if any.
# For each ID on standard input it runs ID.sh into the FIFO ID.out, and replies "ID group N", then "ID exit N".
control=$1
exec 2>/dev/null
ulimit -c 0
[ -z "$2" ] || ulimit -u "$2" || ulimit -p "$2"
echo 1000 >/proc/self/oom_score_adj

# Each command gets a process group of its own.
detach=$(command -v setsid) || set -m
shell=$(command -v bash) || shell=/bin/sh
echo ready

while read -r id; do
    # In the foreground, because a shell makes its background jobs ignore SIGINT.
    (
        read -r group _ </proc/self/stat || group=$(exec /bin/sh -c 'echo $PPID')
        echo "$id group $group"
        exec </dev/null >"$control/$id.out" 2>&1
        set -- ${detach:+"$detach"} "$shell"
        . "$control/$id.sh"
    )
    echo "$id exit $?"
done
