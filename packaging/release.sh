#!/usr/bin/env bash
# Builds a static binary for this machine's architecture, and packs it in a folder (default: dist/)
# as an archive and as a wheel. It needs Rust, a C compiler, glibc 2.34 or later with its static
# libraries, and Python with venv.
set -euo pipefail
out=$(realpath --canonicalize-missing "${1:-dist}")
cd "$(dirname "$0")/.."

architecture=$(uname --machine)
target=$architecture-unknown-linux-gnu
version=$(cargo pkgid --package probehost | sed 's/.*[#@]//')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# These are fetched while the binary is built.
{ python3 -m venv "$work/tools" && "$work/tools/bin/pip" install --quiet --disable-pip-version-check wheel; } &
fetching=$!

# Naming the target keeps the flag away from build scripts and macros, which cannot be static.
RUSTFLAGS="-C target-feature=+crt-static" \
    cargo build --locked --release --target "$target" --package probehost
binary=${CARGO_TARGET_DIR:-target}/$target/release/host

name=probehost-$version-$architecture-linux
archive=$work/$name
install -D "$binary" "$archive/bin/probehost"
ln --symbolic probehost "$archive/bin/host"
install -D --mode=644 --target-directory="$archive/share/doc/probehost" LICENSE README.md CHANGELOG.md
# The manual links to these.
cp --recursive docs examples probes schemas wit "$archive/share/doc/probehost"
mkdir -p "$archive"/share/{bash-completion/completions,fish/vendor_completions.d,zsh/site-functions}
for command in host probehost; do
    "$archive/bin/$command" man "$archive/share/man/man1"
    "$archive/bin/$command" completions bash >"$archive/share/bash-completion/completions/$command"
    "$archive/bin/$command" completions fish >"$archive/share/fish/vendor_completions.d/$command.fish"
    "$archive/bin/$command" completions zsh >"$archive/share/zsh/site-functions/_$command"
done

# A wheel cannot hold a link, and a Python launcher would change what `host exec` gives its job.
wheel=$work/wheel
for command in host probehost; do
    install -D "$binary" "$wheel/probehost-$version.data/scripts/$command"
done
information=$wheel/probehost-$version.dist-info
install -D --mode=644 LICENSE "$information/licenses/LICENSE"
cat - README.md >"$information/METADATA" <<END
Metadata-Version: 2.4
Name: probehost
Version: $version
Summary: $(sed -n 's/^description = "\(.*\)"/\1/p' Cargo.toml)
License-Expression: MIT
License-File: LICENSE
Description-Content-Type: text/markdown

END
cat >"$information/WHEEL" <<END
Wheel-Version: 1.0
Generator: probehost
Root-Is-Purelib: false
Tag: py3-none-manylinux_2_17_$architecture
Tag: py3-none-musllinux_1_1_$architecture
END

mkdir -p "$out"
tar --create --gzip --owner=0 --group=0 --file "$out/$name.tar.gz" --directory "$work" "$name" &
archiving=$!
wait "$fetching"
"$work/tools/bin/wheel" pack --dest-dir "$out" "$wheel"
wait "$archiving"
(cd "$out" && sha256sum "$name.tar.gz" "probehost-$version-"*"$architecture.whl" | tee "$name.sha256")
