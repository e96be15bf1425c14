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
need_header jq.h libjq-dev

if ((${#missing[@]} > 0)); then
    echo "relight cannot be built without some packages. On Debian or Ubuntu, run:" >&2
    echo "    sudo apt-get install ${missing[*]}" >&2
    exit 1
fi

too_old=()

# The header, a condition of the preprocessor's that is true of a good version, and its name.
need_version() {
    printf '#include <%s>\n#if !(%s)\n#error\n#endif\n' "$1" "$2" |
        "${compiler[@]}" -E -DPCRE2_CODE_UNIT_WIDTH=8 -x c - >/dev/null 2>&1 || too_old+=("$3")
}

need_version stdio.h '__GLIBC__ * 100 + __GLIBC_MINOR__ >= 234' 'glibc 2.34'
need_version curl/curl.h 'LIBCURL_VERSION_NUM >= 0x075000' 'libcurl 7.80'
need_version uv.h 'UV_VERSION_HEX >= 0x012200' 'libuv 1.34'
need_version jansson.h 'JANSSON_VERSION_HEX >= 0x020d00' 'jansson 2.13'
need_version pcre2.h 'PCRE2_MAJOR * 100 + PCRE2_MINOR >= 1034' 'PCRE2 10.34'

if ((${#too_old[@]} > 0)); then
    echo "relight cannot be built with the libraries of this system. It needs:" >&2
    printf '    %s or later\n' "${too_old[@]}" >&2
    exit 1
fi
