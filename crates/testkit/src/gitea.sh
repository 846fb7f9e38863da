# shellcheck shell=bash
# Runs the Gitea $1 in the folder $2 on the port $3, with an admin whose name and password are $4.
# Prints the port, and takes it all down when standard input closes.
set -euo pipefail
folder=$2
server=
trap '[ -z "$server" ] || { kill -KILL -- "-$server"; wait "$server"; } || true; rm -rf "$folder"' EXIT
cd "$folder"

# Lists are given short pages, so that tests cross them.
cat >app.ini <<SETTINGS
WORK_PATH = $folder
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $3
ROOT_URL = http://127.0.0.1:$3/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 3
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
SETTINGS

gitea=("$1")
# It refuses to run as root, and another user may not reach it in root's home.
if [ "$(id -u)" = 0 ]; then
  chown -R 65534:65534 .
  ln "$1" gitea 2>/dev/null || cp "$1" gitea
  gitea=(setpriv --reuid 65534 --regid 65534 --clear-groups "$folder/gitea")
fi
gitea+=(--config "$folder/app.ini")
"${gitea[@]}" migrate >&2
"${gitea[@]}" admin user create --admin --username "$4" --password "$4" --email "$4@example.invalid" \
  --must-change-password=false >&2
# In a group of its own, which takes its git processes down with it.
set -m
"${gitea[@]}" web </dev/null >web.log 2>&1 &
server=$!
echo "$3"
read -r _ || true
