# shellcheck shell=bash
# Sourced by the other scripts: installs a tool when it is missing, and puts it on PATH.
# Whatever is not installed system-wide goes under $TOWPATH_TOOLS.

tools=${TOWPATH_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/towpath-tools}
mkdir -p "$tools"

fail() {
    echo "$*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

find_tools() {
    local folder
    for folder in /usr/sbin /usr/lib/postgresql/*/bin "$tools"/debian/usr/{bin,sbin,lib/postgresql/*/bin} \
        "$tools"/conda/*/bin "$tools/python/bin"; do
        if [[ -d $folder && :$PATH: != *:$folder:* ]]; then PATH=$folder:$PATH; fi
    done
    for folder in "$tools"/debian/usr/lib/*-linux-gnu; do
        if [[ -d $folder ]]; then export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; fi
    done
}

# debian PROGRAM PACKAGE...: installs the packages unless the program is there. Without root, it unpacks them.
debian() {
    local program=$1 as_root=()
    shift
    have "$program" && return
    have apt-get || fail "$program is missing; install it (in Debian it comes with: $*)"
    if ((EUID != 0)) && sudo -n true 2>/dev/null; then as_root=(sudo); fi
    if ((EUID == 0 || ${#as_root[@]} > 0)); then
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
    else
        local apt=(apt-get -qq -o "Dir::State::Lists=$tools/apt/lists" -o "Dir::Cache=$tools/apt" -o Debug::NoLocking=1)
        mkdir -p "$tools"/apt/{lists,archives}/partial
        "${apt[@]}" update
        "${apt[@]}" install --download-only --no-install-recommends "$@"
        find "$tools/apt/archives" -name '*.deb' -exec dpkg-deb --extract {} "$tools/debian" \; -delete
    fi >&2
    find_tools
    have "$program" || fail "installing $* did not provide $program"
}

# conda_forge PROGRAM PACKAGE
conda_forge() {
    have "$1" && return
    local conda
    conda=$(type -P micromamba mamba conda | head -1) || true
    [[ $conda ]] || fail "$1 is missing; install $2, or install micromamba so that this script can"
    "$conda" create --yes --quiet --prefix "$tools/conda/$2" --override-channels --channel conda-forge "$2" >&2
    find_tools
}

# pypi PACKAGE...: installs into one virtual environment, which becomes the `python3` on PATH.
pypi() {
    debian python3 python3
    if [[ ! -x $tools/python/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || (debian pip3 python3-pip python3-venv)
        python3 -m venv "$tools/python"
    fi
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
    find_tools
}

find_tools
