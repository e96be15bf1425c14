#!/bin/bash
# Names whatever the build lacks, with the command that installs it. $CC is the compiler and flags.
set -eu

read -ra compiler <<<"${CC:-cc}"
missing=()

need_header() {
    "${compiler[@]}" -E -DPCRE2_CODE_UNIT_WIDTH=8 -include "$1" -x c /dev/null >/dev/null 2>&1 || missing+=("$2")
}

command -v "${compiler[0]}" >/dev/null || missing+=(gcc)
command -v pkg-config >/dev/null || missing+=(pkg-config)
need_header stdio.h libc6-dev
need_header uv.h libuv1-dev
need_header curl/curl.h libcurl4-openssl-dev
need_header jansson.h libjansson-dev
need_header yaml.h libyaml-dev
need_header http_parser.h libhttp-parser-dev
need_header pcre2.h libpcre2-dev

if ((${#missing[@]} > 0)); then
    echo "relight cannot be built without some packages. On Debian or Ubuntu, run:" >&2
    echo "    sudo apt-get install ${missing[*]}" >&2
    exit 1
fi
