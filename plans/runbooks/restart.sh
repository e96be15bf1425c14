#!/bin/sh
# Forecasts a restart, makes it only if the forecast is good, and says what to do next.
# Exits as relight does. Needs jq.
#
# Usage: restart.sh PLAN REASON [FLAG...]     (such as --cell b)
set -u
[ $# -ge 2 ] || { echo "usage: $0 PLAN REASON [FLAG...]" >&2 && exit 2; }
plan=$1
reason=$2
shift 2
events=$(mktemp)
trap 'rm -f "$events"' EXIT
# relight gets a Ctrl-C too. Outlast it, to report how the run ended.
trap : INT

# Applies a jq filter to the last line, which is the forecast, the summary or an error.
last() { tail -n 1 "$events" | jq -r "$1"; }

relight restart "$plan" --dry-run --json "$@" >"$events"
status=$?
if [ $status -ne 0 ]; then
    last '"Not started: \(.reason)"'
    exit $status
fi
last '"Forecast: \(.seconds.p50 | ceil) s, with at least \(.lowest_serving) hosts serving."'

# The digest makes sure that what runs is what was forecast: the same plan, on the same hosts.
digest=$(last .run_digest)
relight restart "$plan" --yes --json --reason "$reason" --expect-run "$digest" "$@" >"$events"
status=$?

case $status in
0) last '"Restarted \(.done | length) hosts."' ;;
1) last '"Failed: \(.failed | join(" ")). Next: relight resume --retry-failed"' ;;
3 | 130) last '"Stopped: \(.reason). Next: relight resume, or relight abort"' ;;
4) echo "Someone else is at work on this fleet. Next: relight status" ;;
5) echo "An earlier run is unfinished. Next: relight resume, or relight abort" ;;
*) last .reason ;;
esac
last '.out_of_service // [] | select(length > 0) | "Out of service: \(join(" "))"'
exit $status
