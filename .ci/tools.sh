# shellcheck shell=bash
# Puts the tools that the checks need on PATH, fetching them from conda-forge on first use.
tools_cache=${XDG_CACHE_HOME:-$HOME/.cache}/probehost-build
tools_wanted=(nodejs=24 shellcheck jq)
tools_prefix=$tools_cache/tools-$(echo "${tools_wanted[*]}" | cksum | cut -d' ' -f1)

if [ ! -e "$tools_prefix/.complete" ]; then
    command -v micromamba >/dev/null || {
        echo "These checks need micromamba, to fetch: ${tools_wanted[*]}" >&2
        exit 1
    }
    micromamba create --yes --quiet --prefix "$tools_prefix" --channel conda-forge "${tools_wanted[@]}"
    touch "$tools_prefix/.complete"
fi
PATH=$tools_prefix/bin:$PATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$tools_cache/target}
