#!/bin/sh
# Starts a real Gitea in a network of its own, and tests against it. Arguments go to pytest.
# Needs Linux, root, git, ip and micromamba; off x86-64, also Debian's qemu-user-static and libc6-amd64-cross.
set -eu
cd "$(dirname "$0")/../.."
program="${XDG_CACHE_HOME:-$HOME/.cache}/fable-loop-test-gitea/bin/gitea"
if [ -z "${FABLE_LOOP_GITEA:-}" ]; then
    [ -x "$program" ] || micromamba create -qy -p "${program%/bin/*}" -c conda-forge --platform linux-64 --no-deps gitea=1.25.5
    FABLE_LOOP_GITEA=http://127.0.0.1:3000 exec unshare -n sh tests/gitea/run.sh "$@"
fi
ip link set lo up
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || { kill "$server"; wait "$server" || true; }; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
cp "$program" "$work/gitea"
if [ "$(uname -m)" != x86_64 ]; then
    # Git's hooks call Gitea by the name that it was started under.
    mv "$work/gitea" "$work/x86"
    printf '#!/bin/sh\nexec qemu-x86_64-static -L /usr/x86_64-linux-gnu -0 "$0" %s/x86 "$@"\n' "$work" > "$work/gitea"
    chmod +x "$work/gitea"
fi
cat > "$work/app.ini" <<INI
WORK_PATH = $work
RUN_USER = nobody
[server]
HTTP_ADDR = 127.0.0.1
ROOT_URL = $FABLE_LOOP_GITEA/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[api]
MAX_RESPONSE_ITEMS = 5
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
INI
chown -R nobody "$work"
gitea="setpriv --reuid=nobody --regid=$(id -g nobody) --clear-groups env HOME=$work USER=nobody $work/gitea -c $work/app.ini"
$gitea migrate > "$work/log"
$gitea admin user create --admin --username root --password for-this-test --email root@example.com >> "$work/log"
$gitea web >> "$work/log" 2>&1 &
server=$!
FABLE_LOOP_HOME="$work/waiter" python -m fable_loop http "$FABLE_LOOP_GITEA/api/healthz" --success 200 --timeout 3m
python -m pytest tests/gitea "$@"
