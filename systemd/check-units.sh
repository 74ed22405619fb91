#!/bin/sh
# Checks the units installed under PREFIX: systemd has no remark on them, each has an exposure of 2.0 or
# less, and all share one sandbox.
set -eu

prefix=$(realpath "${1:?usage: check-units.sh PREFIX}")
units=$prefix/lib/systemd/system

fail() {
    echo "$*" >&2
    exit 1
}

sandbox() {
    sed -n '/^# Sandbox/,$p' "$1"
}

for unit in "$units"/*.service; do
    # A mistyped directive is only a warning, so any output counts as a failure.
    remarks=$(MANPATH=$prefix/share/man systemd-analyze verify "$unit" 2>&1) || fail "$remarks"
    [ -z "$remarks" ] || fail "$remarks"
    report=$(systemd-analyze security --offline=true --threshold=20 "$unit") || fail "$report"
    echo "$report" | tail -n 1
    [ "$(sandbox "$unit")" = "$(sandbox "$units/unstale.service")" ] ||
        fail "$unit: its sandbox differs from that of unstale.service"
done
