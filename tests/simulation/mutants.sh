#!/usr/bin/env bash
# Switches each of the five mechanisms, the recent rows of lookups and the key index's safeguards off in a scratch copy
# of the source, and expects a simulation to fail.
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

program=build/tests/simulation/redis/test_index_schedules
index=invalidator/target/redis/index
mutant 'catch-up' $index/node_index.c node_index_catch_up 'index->context->changed(index->context->data); return;'
mutant 'second PING' $index/node_index.c on_first_pong 'void *p = pointer; if (replies_take(\&((struct node_index *)p)->replies)) catch_up_release(p); return;'
mutant notices $index/node_index.c on_changed 'return;'
mutant 'lost tracking' $index/tracking.c on_closed 'return;'
mutant SWAPDB $index/node_index.c calls_of 'static uint64_t n; return field[8] == 105 ? ++n : 0;'
mutant 'full index' $index/node_index.c node_index_lose 'if (strstr(reason, "index_memory")) { keys_drop(index); return; }'
mutant refusal $index/tracking.c is_accepted 'return reply \&\& !t->ended;'
mutant failover $index/node_index.c on_cluster_info 'void *p = pointer; if (replies_take(\&((struct node_index *)p)->replies)) catch_up_release(p); return;'
