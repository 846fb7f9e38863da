# shellcheck shell=bash
# Builds each check of a flake, and then runs `nix flake check`. It starts at the top of the worktree.
# Arguments: the path of the report, the flake's folder, and a name and a folder for each local input.
logs=$1 folder=$2
shift 2
work=$(cd "$(mktemp -d)" && pwd -P) || exit
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
export XDG_CACHE_HOME=$work/cache NIX_CONFIG="${NIX_CONFIG-}
extra-experimental-features = nix-command flakes"

# Nix gets a repository of its own: in the worktree it would miss the files that git does not track yet.
cp "$(git rev-parse --git-path index)" "$work/index"
GIT_INDEX_FILE=$work/index git add --all && GIT_INDEX_FILE=$work/index git checkout-index --all --prefix="$work/top/" || exit
(cd "$work/top" && git init -q && git add --all --force && git -c user.name=gate -c user.email= commit -qnm Tree) || exit

# The machine's store has nixpkgs, but a sandbox can add to it only through a daemon.
mkdir "$work/probe"
if ! nix-store --add "$work/probe" >/dev/null 2>&1; then
  export NIX_STORE_DIR=$work/store NIX_STATE_DIR=$work/state NIX_LOG_DIR=$work/log NIX_REMOTE=local
  NIX_CONFIG+=$'\nsandbox = false\nbuild-users-group =\nbuilders =\nsubstituters ='
fi

# A lock may pin an old copy of a local input. Before 2.14, the path of an input with `dir` was the top's.
case $(nix --version) in
  *' '2.[0-9].* | *' '2.1[0-3].*) top=path:$work/top below=/ ;;
  *) top=git+file://$work/top below='?dir=' ;;
esac
options=(--no-write-lock-file)
while [ $# -gt 0 ]; do
  options+=(--override-input "$1" "$top${2:+$below$2}")
  shift 2
done
flake=git+file://$work/top${folder:+?dir=$folder}

system=$(nix eval --impure --raw --expr builtins.currentSystem) || exit
list="all: builtins.concatStringsSep \"\n\" (builtins.attrNames (all.\"$system\" or { }))"
if ! names=$(nix eval "${options[@]}" --raw "$flake#checks" --apply "$list" 2>"$work/said"); then
  grep -q 'does not provide attribute' "$work/said" || { cat "$work/said" && exit 1; }
fi
failed=0 number=0
while IFS= read -r name; do
  [ -n "$name" ] || continue
  nix build "${options[@]}" --no-link --print-build-logs "$flake#checks.$system.\"$name\"" >"$logs.$number" 2>&1 </dev/null
  status=$?
  echo "$status $name"
  failed=$((failed || status)) number=$((number + 1))
done <<<"$names" >"$logs.part"
mv "$logs.part" "$logs"
[ "$failed" = 0 ] && nix flake check "${options[@]}" "$flake"
