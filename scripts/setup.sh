# shellcheck shell=bash
# What the scripts share to set a machine up.

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        su root -c "$(printf '%q ' "$@")"
    fi
}

# install_debian_packages PACKAGE...
install_debian_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        as_root apt-get update
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install --yes --no-remove --no-install-recommends "${missing[@]}"
    fi
}

need_rust() {
    command -v cargo >/dev/null && return
    echo "This needs Rust. Debian's own is too old, so get it from https://rustup.rs" >&2
    exit 1
}

need_micromamba() {
    command -v micromamba >/dev/null && return
    echo "These tests need micromamba, to install toolchains and libraries from conda-forge." >&2
    echo "See https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
}
