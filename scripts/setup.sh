# shellcheck shell=bash
# Installs what is missing on Debian or Ubuntu. The other scripts source this.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/devagent-build
tools=$HOME/.cache/devagent-tests
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
export PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

# Each argument is PROGRAM:PACKAGE, or FILE:PACKAGE.
need() {
  local wanted missing=() as_root=()
  for wanted; do
    command -v "${wanted%%:*}" >/dev/null || [ -e "${wanted%%:*}" ] || missing+=("${wanted#*:}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install these with your system's package manager, and run this again: ${missing[*]}" >&2
    exit 4
  fi
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_rust() {
  local least have
  least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
  have=$(rustc --version 2>/dev/null | cut -d' ' -f2) || true
  [ "$(printf '%s\n' "$least" "${have:-0}" | sort -V | head -n1)" != "$least" ] || return 0
  export PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH RUSTUP_TOOLCHAIN=$least
  if ! command -v rustup >/dev/null; then
    need curl:curl
    curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain "$least"
  fi
  rustup toolchain install "$least" --profile minimal --component clippy,rustfmt --no-self-update
}

need_basics() {
  need git:git cc:build-essential make:make bwrap:bubblewrap pytest:python3-pytest /etc/ssl/certs/ca-certificates.crt:ca-certificates
  need_rust
}

# The tests start engines of their own. Debian 13 packages Docker's client and daemon apart.
need_engines() {
  PATH=$PATH:/usr/sbin need dockerd:docker.io podman:podman conmon:conmon runc:runc ip:iproute2
  need docker:docker-cli
  [ "$(id -u)" = 0 ] || need newuidmap:uidmap rootlesskit:rootlesskit
}

# Runs the command unless it has already succeeded in just this form.
once() {
  local stamp
  mkdir -p "$tools"
  stamp=$tools/done-$(printf '%s\n' "$@" | cksum | cut -d' ' -f1)
  [ -e "$stamp" ] || { "$@" && touch "$stamp"; }
}

python_tools() {
  python3 -c 'import ensurepip' 2>/dev/null || need ensurepip:python3-venv
  python3 -m venv "$tools/$1" && "$tools/$1/bin/pip" install -q --disable-pip-version-check "${@:2}"
}

need_node() {
  need node:nodejs npm:npm
}

# node_tools FOLDER PACKAGE…
node_tools() {
  need_node
  once npm install --silent --no-audit --no-fund --prefix "$tools/$1" "${@:2}"
}

# The common test runners and linters, which the tests drive. CI also lints this project with them.
need_linters() {
  cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
  cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
  once python_tools python pytest django coverage ruff black mypy 'pyright[nodejs]' uv pre-commit
  node_tools node jest@29 vitest@3 @vitest/coverage-v8@3 vite@6 typescript@5 @types/node@20 eslint@9 pnpm@9 yarn@1
  mkdir -p "$tools/node/managers"
  ln -sf ../node_modules/.bin/pnpm ../node_modules/.bin/yarn "$tools/node/managers"
}

# The toolchains and package managers of the projects that the gate is tested on.
need_toolchains() {
  need gdb:gdb nix:nix-bin ctest:cmake mvn:maven gradle:gradle ruby:ruby bundle:bundler composer:composer unzip:unzip \
    /usr/lib/postgresql:postgresql psql:postgresql-client javac:default-jdk-headless /usr/share/java/junit4.jar:junit4 \
    /usr/share/maven-repo/org/apache/maven/surefire/surefire-junit4:libsurefire-java \
    /usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin:libmaven-compiler-plugin-java \
    /usr/share/maven-repo/org/apache/maven/plugins/maven-resources-plugin:libmaven-resources-plugin-java
  once python_tools poetry poetry
  once python_tools managers 'pdm[locked]' pipenv
  node_tools installers bun@1 @yarnpkg/cli-dist@4
}

need_formatters() {
  once python_tools formatters ruff black isort clang-format pytest pytest-cov
  node_tools formatters-node prettier@3 @biomejs/biome@2 husky@9 lint-staged@15
}

need_browser() {
  need chromium:chromium
  node_tools browser playwright-core@1.56.1 axe-core@4.11.0
}

need_language_servers() {
  # Version 5 of typescript-language-server needs a newer Node than Debian 12's.
  node_tools servers pyright@1.1.414 typescript-language-server@4.4.1 typescript@5.9.3
  if grep -qs bookworm /etc/os-release; then
    need /usr/bin/rust-analyzer:rust-web-analyzer
  else
    rust-analyzer --version >/dev/null 2>&1 || rustup component add rust-analyzer
  fi
}

# The packages of the bundled benchmark's tasks.
need_task_packages() {
  # shellcheck disable=SC2046
  once python_tools eval $(grep '^[a-z]' "$root/benchmarks/tasks/requirements.txt")
}

# The vendors' own clients, to whose types the requests are held.
need_vendor_clients() {
  once python_tools vendors openai anthropic
}

need_mcp_server() {
  node_tools mcp @modelcontextprotocol/server-everything@2026.8.31
}

need_trace_receiver() {
  once python_tools phoenix arize-phoenix==20.26.1 opentelemetry-{sdk,exporter-otlp,proto}==1.45.0
}

# The other runners whose reports the gate reads.
need_runners() {
  need ruby:ruby rspec:ruby-rspec rake:rake bundle:bundler phpunit:phpunit meson:meson ninja:ninja-build prove:perl
  node_tools runners mocha@12 ava@7 tap@21 tape@5 bun@1.5 @playwright/test@1.66 bats@1 turbo@2 npm-run-all2@8
  # bats names no program in its manifest, and not every registry works that out for npm.
  ln -sf ../bats/bin/bats "$tools/runners/node_modules/.bin/bats"
}

# Debian does not package Gitea. It comes from conda-forge where there is a client for that, and else from its makers.
install_gitea() {
  local conda file
  rm -rf "$tools/gitea"
  if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create -y -q -p "$tools/gitea" --override-channels -c conda-forge "gitea=$1" >/dev/null
    return
  fi
  need curl:curl
  file=gitea-$1-linux-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  mkdir -p "$tools/gitea/bin"
  (cd "$tools/gitea" && curl --proto '=https' -sSfL --remote-name-all "https://dl.gitea.com/gitea/$1/$file"{,.sha256} &&
    sha256sum --check --quiet "$file.sha256" && chmod +x "$file" && mv "$file" bin/gitea)
}

# Of the package's 400 MB, only the descriptions of github.com and of the oldest Enterprise Server are unpacked.
install_github_description() {
  mkdir -p "$tools/github"
  (cd "$tools/github" && archive=$(npm pack --silent "@octokit/openapi@$1") &&
    tar -xzf "$archive" --strip-components=2 package/generated/{api.github.com,ghes-3.17}.json && rm "$archive")
}

# A real Gitea, and the description that the mock of GitHub is held to.
need_forges() {
  need git:git npm:npm setpriv:util-linux
  once install_gitea 1.25.5
  once install_github_description 24.0.0
}

# Debian packages neither. They come from conda-forge where there is a client for that, and else from their makers.
install_release_linters() {
  local conda
  rm -rf "$tools/release"
  if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create -y -q -p "$tools/release" --override-channels -c conda-forge "actionlint=$1" "cargo-deny=$2" >/dev/null
    return
  fi
  need curl:curl
  cargo install --quiet --locked --root "$tools/release" "cargo-deny@$2" &&
    curl --proto '=https' -sSfL \
      "https://github.com/rhysd/actionlint/releases/download/v$1/actionlint_$1_linux_$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/').tar.gz" |
    tar -xz -C "$tools/release/bin" actionlint
}

# Debian does not package Temporal. It comes from conda-forge where there is a client for that, and else from its makers.
install_temporal() {
  local conda
  rm -rf "$tools/temporal"
  if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create -y -q -p "$tools/temporal" --override-channels -c conda-forge "temporalio-cli=$1" >/dev/null
    return
  fi
  need curl:curl
  mkdir -p "$tools/temporal/bin"
  curl --proto '=https' -sSfL \
    "https://github.com/temporalio/cli/releases/download/v$1/temporal_cli_$1_linux_$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/').tar.gz" |
    tar -xz -C "$tools/temporal/bin" temporal
}

need_temporal() {
  need openssl:openssl kill:procps
  need_node
  once install_temporal 1.7.0
}
