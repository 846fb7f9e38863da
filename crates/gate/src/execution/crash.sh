# shellcheck shell=sh
# Runs the check $2 with the C source $1 preloaded, and prints what gdb said of its first crash.
for program in gdb cc; do
    command -v "$program" >/dev/null || { echo "$program"; exit 127; }
done
folder=$(mktemp -d) && printf %s "$1" | cc -shared -fPIC -o "$folder/crash.so" -x c - || exit 1
CRASH_REPORT=$folder/report CRASH_GDB=$(command -v gdb) LD_PRELOAD=$folder/crash.so${LD_PRELOAD:+:$LD_PRELOAD} \
    "$(command -v bash || echo sh)" -c "$2" >/dev/null 2>&1
cat "$folder/report" || exit 1
