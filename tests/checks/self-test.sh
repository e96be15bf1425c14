#!/bin/bash
# Shows that each structure check passes sound code, and catches the fault that it is there for.
set -euo pipefail

checks=$(dirname "$(realpath "$0")")
read -ra compiler <<<"${CC:-cc}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# expect STATUS WORDS COMMAND...
expect() {
    local status=0 output
    output=$("${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $output == *"$2"* ]] && return
    echo "FAIL  ${*:3}: expected exit $1 and \"$2\", but got exit $status and: $output" >&2
    exit 1
}

including() {
    rm -rf orchestrator
    mkdir -p adapters "orchestrator/$1"
    echo "#include $2" >"orchestrator/$1/part.c"
    "$checks/layers.sh" .
}

# The engine calls a helper in the library, whose body is $1.
helper_doing() {
    echo 'long helper(char *); long step(char *text) { return helper(text); }' >engine.c
    printf '#include <%s.h>\n' stdio string time >helper.c
    echo "long helper(char *text) { return $1; }" >>helper.c
    "${compiler[@]}" -c engine.c helper.c
    ar rcs library.a helper.o
    "$checks/purity.sh" library.a engine.o
}

expect 0 ok including engine '"model/fleet.h"'
expect 0 ok including engine '<sys/types.h>'
expect 1 'engine may not include live/clock.h' including engine '"live/clock.h"'
expect 1 'engine may not include live/clock.h' including engine '<live/clock.h>'
expect 1 'engine may not include uv.h' including engine '<uv.h>'
expect 1 'may not include base/../live/clock.h' including engine '"base/../live/clock.h"'
expect 1 'base may not include model/fleet.h' including base '"model/fleet.h"'
expect 0 ok including engine/cell '"engine/host/drain.h"'
expect 1 'host may not include engine/cell/ramp.h' including engine/host '"engine/cell/ramp.h"'
expect 1 'top may not include engine/run/run.h' including engine '"engine/run/run.h"'
expect 1 'not in the table' including unlisted '<stdio.h>'

expect 0 ok helper_doing 'strlen(text)'
expect 1 'reaches: time' helper_doing 'time(0)'
expect 1 'reaches: puts' helper_doing 'puts(text)'
expect 1 'no object' "$checks/purity.sh" library.a

echo "ok    each structure check can fail"
