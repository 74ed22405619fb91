#!/usr/bin/env bash
# Switches each of the five mechanisms, and the recent rows of lookups, off in a scratch copy of the source, and expects the simulation to fail.
set -euo pipefail
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git ls-files -z | xargs -0 cp --parents -t "$scratch"
cd "$scratch"
program=build/tests/simulation/test_schedules

# NAME FILE FUNCTION STATEMENT: the statement is put at the start of the function.
mutant() {
    cp "$2" original
    sed -i "/^[a-z].*[ *]$3(/,/^{/ s/^{/{ $4/" "$2"
    if cmp -s "$2" original; then
        echo "$2 has no function $3" >&2
        exit 2
    fi
    make -s -j"$(nproc)" BUILD=build CFLAGS='-O0 -w' "$program" >/dev/null
    if "$program" >log 2>&1; then
        echo "$1 is off, and the simulation passes" >&2
        exit 1
    fi
    printf '%-14s %s\n' "$1" "$(grep -o 'SEED=.*' log)"
    cp original "$2"
}

mutant ledger invalidator/engine/ledger.c ledger_to_json 'return json_array();'
mutant re-read invalidator/engine/ledger.c ledger_owe 'if (owed.range->from \&\& !owed.range->unverified) return;'
mutant sweep invalidator/engine/sweeps.c sweeps_add 'return true;'
mutant 'second delete' invalidator/engine/engine.c ops_send 'if (!first) return;'
mutant mark invalidator/engine/marks.c owe 'return;'
mutant 'recent rows' invalidator/lookup/history.c history_add 'return;'
