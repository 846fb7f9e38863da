#!/usr/bin/env bash
# Runs a script of steps joined by &&, so that a linter or a test runner that fails keeps nothing else from running.
# Such a failure is written down and the step then succeeds. That takes whatever started the script to its end too,
# be it npm, turbo or run-s. Any other step that fails, such as a build, still stops what depends on it.
#
#   steps.sh -c SCRIPT             as the shell of package scripts
#   steps.sh --rewrite SCRIPT      prints the script as it is to be run
#   steps.sh --failed STATUS STEP  succeeds if the step's failure has been written down
hooks=${0%/*/*}

lead='^(([A-Za-z_][A-Za-z_0-9]*=[^ ]*|-[^ ]*|env|cross-env|npx|bunx|(npm|pnpm|bundle) exec|(uv|poetry|pdm) run|[^ ]*python[0-9.]* -m) +)*'
linters='eslint|xo|standard|semistandard|ts-standard|tslint|jshint|oxlint|biome|prettier|stylelint|markdownlint|markdownlint-cli2'
linters+='|cspell|knip|publint|attw|tsd|svelte-check|(vue-)?tsc( .*)? --noEmit|ruff|flake8|pylint|mypy|pyright|black|isort'
linters+='|rubocop|standardrb|phpcs|phpstan|psalm|shellcheck'
lint_name='((test|check)[:-])?(lint|eslint|prettier|format|fmt|style|typecheck|type-check|types)([:-][^ ]*)?'
runners='jest|vitest|_?mocha|ava|tap|tape|playwright test|bun test|(node|tsx)( [^ ]+)* --test|react-scripts test|rspec|phpunit'

is_linter() {
  local program="$lead([^ ]*/)?($linters)( |\$)" script="^(make|(npm|pnpm|yarn|bun)( run)?)( -[^ ]+)* $lint_name( |\$)"
  [[ $1 != cd\ * ]] && [[ $1 =~ $program || $1 =~ $script || ${npm_lifecycle_event-} =~ ^$lint_name$ ]]
}

# A script that starts a runner may have had more to do, so only the runner's own step counts.
has_failed_tests() {
  local step=$1 status=$2
  local program="(^|[ /])($runners)(\\.[cm]?js)?( |\$)" wrapper="$lead(make|rake|sh|bash) " pytest="$lead([^ ]*/)?pytest( |\$)"
  # With this status pytest says that it ran its tests and some failed.
  [[ $step =~ $pytest && $status == 1 ]] && return
  [[ $step =~ $program && ! $step =~ $wrapper ]] &&
    grep -qsE '"status": ?"failed"|<(failure|error)[ >/]|^not ok ' "$hooks/reports/$DEVAGENT_STEP"-*
}

write_down() {
  local status=$1 step=$2
  if has_failed_tests "$step" "$status"; then
    echo >"$hooks/reports/$DEVAGENT_STEP.tests"
  elif is_linter "$step"; then
    printf '%s\n%s' "$PWD" "$step" >"$hooks/reports/$DEVAGENT_STEP.linter"
    echo "\`$step\` failed with status $status." >&2
  else
    return "$status"
  fi
}

# Takes the watch mode out of $step, for the programs that no hook can reach before they begin to watch.
run_once() {
  local own='(^|[ /])(node|tsx)(( +-[^ ]+)*) +(--watch(-preserve-output)?|--watch-path[= ][^ ]+|watch)( |$)'
  local pytest='(^|[ /])(ptw|pytest-watch|pytest-watcher)( [^;&|]* --| --)?( |$)' loop='(pytest[^;&|]*) (-f|--looponfail)( |$)'
  local nodemon="(^| )nodemon [^;&|]*(--exec|-x)[ =]+(\"([^\"]*)\"|'([^']*)'|([^;&|]*))"
  local angular='(^| )ng test( |$)' karma='(^| )karma start( |$)'
  while [[ $step =~ $own ]]; do
    step=${step/"${BASH_REMATCH[0]}"/"${BASH_REMATCH[1]}${BASH_REMATCH[2]}${BASH_REMATCH[3]} "}
  done
  if [[ $step =~ $lead([^ ]*/)?(ptw|pytest-watch) && $step =~ $pytest ]]; then
    step=${step/"${BASH_REMATCH[0]}"/"${BASH_REMATCH[1]}pytest "}
    step=${step/ --now/}
  elif [[ $step =~ $loop ]]; then
    step=${step/"${BASH_REMATCH[0]}"/"${BASH_REMATCH[1]} "}
  elif [[ $step =~ $nodemon ]]; then
    step=${step/"${BASH_REMATCH[0]}"/" ${BASH_REMATCH[4]}${BASH_REMATCH[5]}${BASH_REMATCH[6]}"}
  elif [[ $step =~ $angular && $step != *[\;\&\|]* ]]; then
    step="${step/ --watch / } --watch=false"
  elif [[ $step =~ $karma && $step != *[\;\&\|]* ]]; then
    step+=" --single-run"
  fi
}

# Sets $rewritten. In a script that is more than a chain, something may look at a status, so none is altered below it.
rewrite() {
  local rest=$1 step steps=() number=0 self
  local first=$'^(([^\'"\\&|;()`#\n]|[<>]&|[[:alnum:]]#|\\\\.|\'[^\']*\'|"([^"\\`]|\\\\.)*")+)(&&(.*))?$'
  while [ -z "${DEVAGENT_KEEP_STATUS-}" ] && [[ $rest =~ $first && $rest != *'<<'* && $rest != *'[['* ]]; do
    steps+=("${BASH_REMATCH[1]}")
    rest=${BASH_REMATCH[5]}
  done
  if [ -n "$rest" ] || [ ${#steps[@]} = 0 ] || [[ $1 =~ (^|&&)\ *! ]]; then
    step=$1
    run_once
    rewritten="export DEVAGENT_KEEP_STATUS=1; $step"
    return
  fi
  quote "$hooks/bin/steps.sh"
  self=$quoted rewritten=
  for step in "${steps[@]}"; do
    step=${step#"${step%%[! ]*}"}
    step=${step%"${step##*[! ]}"}
    # Only the tests' results are read from a run of single tests.
    if [ -e "$hooks/only-tests" ] && is_linter "$step"; then step=true; fi
    quote "$step"
    run_once
    number=$((number + 1))
    rewritten+="${rewritten:+ && }{ export DEVAGENT_STEP=$$.$RANDOM.$number; $step || $self --failed \$? $quoted; }"
  done
}

quote() {
  local mark="'\\''"
  quoted=\'${1//\'/$mark}\'
}

case $1 in
  --failed) write_down "$2" "$3" ;;
  --rewrite)
    rewrite "$2"
    printf %s "$rewritten"
    ;;
  *)
    PATH=${PATH//"$hooks/for-bun:"/}
    read -r shell <"$hooks/shell"
    [[ $0 != */bash ]] || shell=bash
    # A script that a test starts is part of that test.
    in_test=${DEVAGENT_IN_RUNNER-}${NODE_TEST_CONTEXT-}${PYTEST_CURRENT_TEST-}${BATS_TEST_NAME-}${HARNESS_ACTIVE-}
    if [ "$1" != -c ] || [ $# -gt 3 ] || [ -n "$in_test" ]; then
      exec "$shell" "$@"
    fi
    # A package manager puts node_modules/.bin first, and bun may be there.
    PATH=$hooks/bin:$PATH
    # npx runs a program and no script, and its caller may want to know the status.
    [ "${npm_lifecycle_event-}" != npx ] || exec "$shell" "$@"
    rewrite "${!#}"
    exec "$shell" -c "$rewritten"
    ;;
esac
