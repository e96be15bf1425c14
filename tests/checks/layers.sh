#!/bin/bash
# Fails when a folder includes a folder or library that it may not use.
#
# Usage: layers.sh TOP_FOLDER
set -euo pipefail
cd "$1"

# Beyond itself, base, model and the C library.
declare -A MAY_USE=(
    [base]=""
    [model]=""
    [document]="jansson yaml"
    [plan]="document jansson yaml"
    [observe]="capacity jansson pcre2 jq"
    [health]="observe capacity"
    [capacity]=""
    [engine]="health capacity"
    [journal]="jansson"
    [site]=""
    [sim]="engine"
    [forecast]="plan sim health capacity"
    [report]="journal jansson"
    [live]="engine observe health capacity journal plan report jansson uv"
    [check]="engine capacity health observe plan live adapters uv"
    [run]="site plan health capacity engine journal sim forecast report live check adapters uv"
    [drill]="jansson uv curl http_parser"
    [adapters]="document observe jansson yaml uv curl"
    [cli]="document site plan observe health capacity engine journal sim forecast report live check run adapters jansson uv curl"
)

may_use() {
    [[ $2 == "$1" || $2 == base || ($2 == model && $1 != base) || " ${MAY_USE[$1]} " == *" $2 "* ]]
}

# Inside the engine, each part may use only those after it. The files at its top are one part, but
# for the step itself.
ENGINE_PARTS=" step run cell host reads valves top pacing "

engine_part() {
    case ${1#*engine/} in
    engine.c) echo step ;;
    */*) basename "$(dirname "$1")" ;;
    *) echo top ;;
    esac
}

status=0
while IFS=: read -r file line directive; do
    folder=${file#orchestrator/}
    folder=${folder%%/*}
    header=${directive#*[\"<]}
    header=${header%%[\">]*}
    used=${header%%[/.]*}
    if [[ ! -v MAY_USE[$folder] ]]; then
        echo "$file:$line: the folder $folder is not in the table in $0" >&2
        status=1
    elif [[ $directive == *\<* && ! $used =~ ^(uv|curl|jansson|yaml|http_parser|pcre2|jq)$ && ! -v MAY_USE[${used:-.}] ]]; then
        continue
    elif [[ $header == *..* ]] || ! may_use "$folder" "$used"; then
        echo "$file:$line: $folder may not include $header" >&2
        status=1
    fi
done < <(grep -rnoE --include='*.[ch]' '^\s*#\s*include\s*["<][^">]*[">]' orchestrator adapters)

while IFS=: read -r file line directive; do
    header=${directive#*\"}
    part=$(engine_part "$file")
    if [[ " $part ${ENGINE_PARTS#* "$part" }" != *" $(engine_part "$header") "* ]]; then
        echo "$file:$line: the engine's $part may not include $header" >&2
        status=1
    fi
done < <(grep -rsnoE '^#include "engine/[^"]*' orchestrator/engine)

((status == 0)) && echo "ok    each folder includes only what it may"
