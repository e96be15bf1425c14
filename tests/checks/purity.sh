#!/bin/bash
# Fails when the objects, or the parts of the library that they pull in, use anything outside a
# short list of functions that only compute. So they can read no clock and do no I/O.
#
# Usage: purity.sh LIBRARY OBJECT...
set -euo pipefail

readonly ALLOWED=(
    'malloc|calloc|realloc|free|qsort|bsearch|l*abs'
    'mem(chr|rchr|cmp|cpy|move|set|mem)|bcmp|stpcpy|v?snprintf|inet_pton'
    'str(n?len|n?cmp|n?casecmp|r?chr|chrnul|c?spn|pbrk|str|n?dup|n?cpy|tod|tou?ll?|verscmp)'
    'ceil|floor|trunc|l*round|fabs|fmod|fminf?|fmaxf?|sqrt|pow|exp2?|log(2|10|1p)?|ldexp'
    'ctype_(b|tolower|toupper)_loc|errno_location'
    # What the compiler adds, and the exit through which a broken REQUIRE aborts.
    'stack_chk_(fail|guard)|_GLOBAL_OFFSET_TABLE_|popcountdi2|wrap_require_failed'
)

library=$1
shift
: "${1:?there is no object to check}"
linked=$(mktemp)
trap 'rm -f "$linked"' EXIT
ld --relocatable --wrap=require_failed "$@" "$library" -o "$linked"

pattern=$(IFS='|' && echo "${ALLOWED[*]}")
symbols=$(nm --undefined-only --portability "$linked" | cut -d' ' -f1)
if forbidden=$(grep -vxE "(__|__isoc23_)?($pattern)(_chk)?|" <<<"$symbols"); then
    echo "The engine must read no clock and do no I/O, but it reaches: ${forbidden//$'\n'/ }" >&2
    exit 1
fi
echo "ok    the engine reads no clock and does no I/O"
