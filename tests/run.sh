#!/usr/bin/env bash
# Runs cmocka programs side by side, prints the output of each in one piece, and adds up their cases.
#
#   run.sh PROGRAM...      JOBS at a time (default 4: they mostly wait); VERBOSE=1 also lists the cases that passed
set -euo pipefail

jobs=${JOBS:-4}
limit_seconds=480

# Servers start and commit much faster in memory, where there is room for them.
if [[ -z ${TMPDIR:-} && -w /dev/shm ]] && (($(df -Pk /dev/shm | awk 'NR == 2 {print $4}') > 8000000)); then
    export TMPDIR=/dev/shm
fi
work=$(mktemp -d -t unstale.XXXXXX)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT

run_program() {
    local folder=$work/$2 status=0 start=$SECONDS passed failed skipped
    mkdir "$folder"
    TMPDIR=$folder timeout -k 5 $limit_seconds "$1" >"$folder.log" 2>&1 &
    trap 'kill $!' TERM INT
    wait $! || status=$?
    rm -rf "$folder"
    # cmocka repeats failures and skips in its summary, so count only the first verdict after each RUN.
    read -r passed failed skipped < <(awk '
        /^\[ RUN      \]/ { open = 1 }
        open && /^\[       OK \]/ { passed++; open = 0 }
        open && /^\[  (FAILED |ERROR  ) \] [^-]/ { failed++; open = 0 }
        open && /^\[  SKIPPED \]/ { skipped++; open = 0 }
        END { print passed + 0, failed + 0, skipped + 0 }' "$folder.log")
    if ((failed == 0 && (status != 0 || passed + skipped == 0))); then
        echo "$1 ended with status $status" >>"$folder.log"
        failed=1
    fi
    {
        flock 9
        if ((failed)) || [[ -n ${VERBOSE:-} ]]; then
            cat "$folder.log"
            grep -aE '^(failed: |\[  FAILED  \] test_|\[  ERROR   \] --- [^[])' "$folder.log" | awk '!seen[$0]++' >>"$work/failures" || true
        else
            grep -a '^skipped: ' "$folder.log" | sort -u || true
        fi
        printf '%-28s %3d ok %3d failed %3d skipped %4d s\n' "${1##*/}" "$passed" "$failed" "$skipped" \
            $((SECONDS - start))
        echo "$passed $failed $skipped" >&9
    } 9>>"$work/totals"
}

(($#)) || {
    echo "run.sh: no test programs" >&2
    exit 2
}
started=0
for program; do
    ((started < jobs)) || wait -n || true
    run_program "$program" $started &
    started=$((started + 1))
done
wait

# Again at the end, for whoever sees only the last lines.
[[ ! -s $work/failures ]] || cut -c1-300 "$work/failures"
awk -v programs=$# '
    { passed += $1; failed += $2; skipped += $3 }
    END {
        failed += programs - NR
        printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
        exit failed > 0 || (skipped > 0 && ENVIRON["CI"] != "")
    }' "$work/totals"
