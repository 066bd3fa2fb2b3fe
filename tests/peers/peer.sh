# shellcheck shell=bash
# What the checks against other people's servers share: a scratch root, and servers that end
# with the script. Set HOST_BINARY to check a binary that is already built.
. .ci/tools.sh
. tests/peers/expect.sh

work=$(mktemp -d)
servers=()
clean_up() {
    [ ${#servers[@]} = 0 ] || kill "${servers[@]}"
    # One that is stopping may still write to the folder.
    for server in "${servers[@]}"; do
        timeout 15 tail --pid="$server" --sleep-interval=0.1 --follow /dev/null || true
    done
    rm -rf "$work"
}
trap clean_up EXIT

if [ -z "${HOST_BINARY:-}" ]; then
    # The same features and profile as `cargo test`, so that nothing is built twice.
    cargo build --locked --quiet --all-targets --profile test
    HOST_BINARY=$CARGO_TARGET_DIR/debug/host
fi

host_command=(env -i PATH="$work" XDG_CACHE_HOME="$work" HOST_SYSROOT="$work" HOST_ROOT="$work/root" "$HOST_BINARY")
host() {
    "${host_command[@]}" "$@"
}

# put FILE CONTENT: writes a file under the root.
put() {
    mkdir -p "$(dirname "$work/root/$1")"
    printf '%s\n' "$2" >"$work/root/$1"
}

# apt_install PACKAGE...: installs those of Debian's packages that are missing.
apt_install() {
    dpkg --status "$@" >/dev/null 2>&1 && return
    apt-get update --quiet
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "$@"
}

# npm_install PACKAGE...: installs outside the checkout, and sets $modules.
npm_install() {
    local folder
    folder=$tools_cache/npm-$(echo "$*" | cksum | cut -d' ' -f1)
    npm install --prefix "$folder" --silent --no-audit --no-fund --prefer-offline --ignore-scripts "$@"
    # shellcheck disable=SC2034 # read by the scripts that source this one
    modules=$folder/node_modules
}

# pip_install PACKAGE...: the same for Python, and sets $python_tools.
pip_install() {
    python_tools=$tools_cache/pip-$(echo "$*" | cksum | cut -d' ' -f1)/bin
    [ -x "$python_tools/pip" ] || python3 -m venv "${python_tools%/bin}"
    "$python_tools/pip" install --quiet --disable-pip-version-check "$@"
}

# free_ports COUNT: prints the first of COUNT loopback ports in a row that can be bound.
free_ports() {
    node - "$1" <<'JS'
const bindable = (port) => new Promise((resolve) => {
  const server = require("net").createServer().on("error", () => resolve(false));
  server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
});
(async () => {
  for (let port = 20000, run = 0; ; port++) {
    run = (await bindable(port)) ? run + 1 : 0;
    if (run == process.argv[2]) return console.log(String(port - run + 1));
  }
})();
JS
}

# serve PORT COMMAND...: starts a server, and waits until it listens.
serve() {
    "${@:2}" >"$work/server.log" 2>&1 &
    servers+=($!)
    for _ in {1..300}; do
        (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null && return
        sleep 0.1
    done
    cat "$work/server.log" >&2
    return 1
}
