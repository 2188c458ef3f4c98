#!/bin/sh
# Installs a tool unless one of its programs is there already.
: "${programs:?}" "${packages:?}" "${install_script:=}" "${installer_url:=}"

present() {
    for program in $programs; do
        command -v "$program" && return
    done
}

install_with() {
    for package in $packages; do
        "$@" "$package" && present && return
    done
}

# The server's own user data comes first: it may add the repository that has the tool.
if command -v cloud-init >/dev/null; then
    cloud-init status --wait >/dev/null 2>&1
fi
present && exit

scratch=$(mktemp -d -p .) && cd "$scratch" || exit
trap 'cd .. && rm -rf "$scratch"' EXIT

if [ -n "$install_script" ]; then
    printf '%s\n' "$install_script" >installer
    chmod 700 installer
    ./installer || exit
    present && exit
    echo "install_script ran, but installed none of: $programs" >&2
    exit 1
fi

if command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get -q update
    install_with apt-get -qy -o DPkg::Lock::Timeout=300 --no-install-recommends install && exit
elif manager=$(command -v dnf || command -v yum); then
    install_with "$manager" -y install && exit
elif command -v zypper >/dev/null; then
    install_with zypper --non-interactive install && exit
fi

if [ -n "$installer_url" ]; then
    curl -fsSL -o installer -- "$installer_url" && sh installer && present && exit
fi
echo "None of these could be installed: $packages. Add a repository that has one in user_data," \
    "or set install_script or installer_url." >&2
exit 1
