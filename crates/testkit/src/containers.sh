# shellcheck shell=bash
# Starts the engine $1 with all its data in the folder $2, and gives it the image $3. Prints "ready", then waits for
# the end of its input to take everything down again.
set -euo pipefail
engine=$1 folder=$2 image=$3 daemon=''
PATH=$PATH:/usr/sbin:/sbin

need() {
  command -v "$1" >/dev/null || { echo "these tests need $1: sudo apt install $2" >&2; exit 1; }
}

take_down() {
  set +e
  if [ -n "$daemon" ]; then
    kill "$daemon"
    wait "$daemon"
    [ $UID = 0 ] || rootlesskit rm -rf "$folder/data"
  elif [ "$engine" = podman ]; then
    podman rm --all --force --time 0
    podman rmi --all --force
    # This ends the process that holds a rootless engine's namespace.
    [ $UID = 0 ] || podman system migrate
  fi
  chmod -R u+rwx "$folder"
  rm -rf "$folder"
}
trap 'take_down >/dev/null 2>&1' EXIT

start_docker() {
  need dockerd docker.io
  need ip iproute2
  # In the machine's own network, `--bridge none` would delete the bridge of a daemon that is in use. With the
  # machine's /run, it would share that daemon's containerd.
  local apart=(unshare --net --mount)
  if [ $UID != 0 ]; then
    need rootlesskit rootlesskit
    apart=(rootlesskit --state-dir "$folder/kit" --net none)
  fi
  echo '{}' >"$folder/daemon.json"
  # shellcheck disable=SC2016
  XDG_RUNTIME_DIR=$folder HOME=$folder "${apart[@]}" sh -ec 'ip link set lo up; mount -t tmpfs none /run; exec "$@"' sh \
    dockerd -H "$DOCKER_HOST" --config-file "$folder/daemon.json" --data-root "$folder/data" \
    --exec-root "$folder/exec" --pidfile "$folder/pid" --bridge none --iptables=false --ip-forward=false \
    </dev/null >"$folder/log" 2>&1 &
  daemon=$!
  until docker version >/dev/null 2>&1; do
    if ! kill -0 "$daemon" || ((SECONDS > 180)); then
      tail -n 20 "$folder/log" >&2
      exit 1
    fi
    sleep 0.2
  done
}

start_podman() {
  need podman podman
  need conmon conmon
  need runc runc
  cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[network]
network_config_dir = "$folder/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
runtime = "runc"
tmp_dir = "$folder/tmp"
END
  cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$folder/data"
rootless_storage_path = "$folder/data"
runroot = "$folder/run"
[storage.options.overlay]
skip_mount_home = "true"
END
}

# No image can be pulled where there is no network, so this one is made of the machine's own programs.
image_files() {
  local programs library
  programs=$(PATH=/usr/bin:/bin type -P sh bash env cat grep mkfifo rm rmdir setsid sleep ls mkdir touch head tail seq yes tr wc \
    id stat readlink mktemp sed find cp mv ln chmod sort cut dirname basename uname tee true false git python3)
  library=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
  echo "$programs"
  # shellcheck disable=SC2086
  ldd $programs "$library"/lib-dynload/*.so | grep -o '[[:space:]]/[^ ]*' | tr -d '[:blank:]' | sort -u
  find "$library" \( -name test -o -name 'config-*' \) -prune -o -xtype f -print
  find /usr/share/python-wheels -name '*.whl'
  find /usr/lib/python3/dist-packages -maxdepth 1 -regextype posix-extended -iregex \
    '.*/(_?pytest|pluggy|iniconfig|packaging|attrs?|py|pygments|tomli|exceptiongroup)([-.].*)?'
}

make_image() {
  local root=$folder/root
  /usr/bin/python3 -c 'import pytest' || need python3-pytest python3-pytest
  /usr/bin/python3 -c 'import ensurepip' || need python3-venv python3-venv
  mkdir -p "$root"/{usr/bin,opt/image/bin,etc}
  mkdir -m 1777 "$root/tmp"
  ln -s usr/bin "$root/bin"
  ln -s python3 "$root/usr/bin/python"
  ln -s python3 "$root$(readlink -f /usr/bin/python3)"
  printf '#!/bin/sh\nexec python3 -m pytest "$@"\n' >"$root/usr/bin/pytest"
  printf '#!/bin/sh\necho from the image\n' >"$root/opt/image/bin/image-tool"
  echo '127.0.0.1 localhost' >"$root/etc/hosts"
  chmod -R a+rx "$root"
  image_files | sed 's|^/bin/|/usr/bin/|; s|^/||' >"$folder/files"
  tar -cf "$folder/image.tar" --owner 0 --group 0 -C "$root" .
  tar -rf "$folder/image.tar" --owner 0 --group 0 --dereference --hard-dereference -C / -T "$folder/files"
  "$engine" import --change 'ENV PATH=/opt/image/bin:/usr/bin:/bin' "$folder/image.tar" "$image"
  tar --delete -f "$folder/image.tar" usr/bin/bash
  "$engine" import "$folder/image.tar" "$image-without-bash"
  tar -cf "$folder/image.tar" --owner 0 --group 0 -C "$root" ./etc
  "$engine" import "$folder/image.tar" "$image-without-shell"
}

if [ $UID != 0 ]; then
  need newuidmap uidmap
  if ! grep -q -e "^$(id -un):" -e "^$UID:" /etc/subuid; then
    echo "these tests need ids to map: sudo usermod --add-subuids 200000-265535 --add-subgids 200000-265535 $(id -un)" >&2
    exit 1
  fi
fi
mkdir "$DOCKER_CONFIG"
echo '{}' >"$DOCKER_CONFIG/config.json"
"start_$engine"
make_image >&2
echo ready
cat >/dev/null
