#!/bin/sh
# Writes the minion's settings, and runs the minion if it has a master.
set -eu

mkdir -p /etc/salt/minion.d
(umask 077 && printf '%s\n' "${settings:?}" >/etc/salt/minion.d/hotplate.conf)

enrolled=/etc/salt/minion.d/hotplate.enrolled
if [ -n "${master:-}" ]; then
    touch "$enrolled"
    systemctl enable salt-minion
    systemctl restart salt-minion
elif [ -e "$enrolled" ]; then
    systemctl disable --now salt-minion
    rm "$enrolled"
fi
