#!/usr/bin/env bash
# Stands in for bun, which is no Node program and so cannot be reached through NODE_OPTIONS.
hooks=${0%/*/*}
PATH=${PATH//"$hooks/bin:"/}
bun=$(command -v bun) || { echo "bun: command not found" >&2; exit 127; }
[ -z "${DEVAGENT_IN_RUNNER-}" ] || exec "$bun" "$@"

command=
for word; do
  [[ $word == -* ]] || { command=$word; break; }
done
# bun has no setting for the shell of package scripts, and takes the first bash on the PATH.
[ "$command" = test ] || PATH=$hooks/for-bun:$PATH exec "$bun" "$@"

words=() previous='' operands=0
for word; do
  case $previous/$word in
    */--bail | */--bail=* | --bail/[0-9]* | */--watch | */--hot) ;;
    */--reporter | */--reporter=* | --reporter/* | */--reporter-outfile* | --reporter-outfile/*) ;;
    */-*) words+=("$word") ;;
    *) words+=("$word") operands=$((operands + 1)) ;;
  esac
  previous=$word
done
# A command that names files of its own would run these as well.
while IFS= read -r file; do
  [[ $operands != 1 || $file != "$PWD"/* ]] || words+=("./${file#"$PWD"/}")
done <"$hooks/files"

report=$hooks/reports/${DEVAGENT_STEP:-check}-$$-$RANDOM.bun
DEVAGENT_IN_RUNNER=1 "$bun" "${words[@]}" --preload "$hooks/probe.cjs" --reporter=junit --reporter-outfile="$report.part"
status=$?
{ printf '%s\n' "$PWD"; cat "$report.part" 2>/dev/null; } >"$report"
# A package with no tests may pass, and then bun writes nothing.
[ -e "$report.part" ] || [ $status != 0 ] || ! grep -q -e --pass-with-no-tests <<<"$*" || rm "$report"
exit $status
