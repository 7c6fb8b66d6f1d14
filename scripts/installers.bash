# shellcheck shell=bash
# How the scripts here install what they need. Source it from the root of the repository.

tools=$PWD/.tools

as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)

# Checks run side by side, and the package managers take one caller at a time.
in_turn() {
    mkdir -p "$tools"
    flock "$tools/installing" "$@"
}

refresh_package_lists() {
    [ -n "${package_lists_fresh:-}" ] || in_turn "${as_root[@]}" apt-get update -qq
    package_lists_fresh=1
}

# Usage: debian_package PACKAGE SIGN. Installs PACKAGE unless SIGN, a command or a whole path, exists.
debian_package() {
    command -v "$2" >/dev/null && return
    [[ $2 == /* && -e $2 ]] && return
    refresh_package_lists
    in_turn "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "$1"
}

# Usage: conda_packages FOLDER PACKAGE... Installs just those from conda-forge, in .tools/FOLDER.
conda_packages() {
    local folder=$tools/$1 package missing=
    for package in "${@:2}"; do
        compgen -G "$folder/conda-meta/${package/=/-}-*.json" >/dev/null || missing=1
    done
    [ -n "$missing" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "${0##*/}: put micromamba on PATH, to install ${*:2}" >&2
        exit 1
    fi
    in_turn micromamba create --yes --quiet --prefix "$folder" --channel conda-forge --no-deps "${@:2}"
}
