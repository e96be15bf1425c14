#!/bin/bash
# Installs the Debian or Ubuntu packages that are missing for the given purposes.
# No service is started or left enabled, and those that were there before are not touched.
#
# Usage: install-packages.sh PURPOSE...     (build, deb, demo, test, cluster, recipes, lint, fuzz, bench)
set -euo pipefail

readonly POLICY=/usr/sbin/policy-rc.d
readonly SAVED_POLICY=$POLICY.before-relight
readonly POLICY_MARK="Holds services back while relight's packages are installed."

packages_for() {
    case $1 in
    build)
        echo make gcc libc6-dev pkg-config libuv1-dev libjansson-dev libyaml-dev libhttp-parser-dev
        echo libpcre2-dev libjq-dev
        # Any of libcurl's flavours will do, and they exclude each other.
        pkg-config --exists libcurl 2>/dev/null || echo libcurl4-openssl-dev
        ;;
    deb) echo dpkg-dev binutils ;;
    demo) echo haproxy etcd-server ;;
    test)
        packages_for demo
        packages_for deb
        echo libcmocka-dev python3-pytest python3-pytest-xdist python3-pytest-timeout
        echo python3-yaml python3-jsonschema
        echo etcd-client openssh-client openssh-server openssl nginx supervisor systemd dbus
        echo libnginx-mod-stream
        echo socat netcat-openbsd redis-server
        echo prometheus prometheus-alertmanager prometheus-node-exporter
        echo prometheus-process-exporter
        echo ansible-core clustershell curl procps strace tmux jq zsh tcsh groff-base
        # Ubuntu ships Chromium only as a snap, which needs a running service.
        if grep -qx ID=debian /etc/os-release; then echo chromium; fi
        ;;
    cluster) echo ca-certificates ;;
    recipes)
        packages_for test
        echo zookeeper python3-kazoo python3-redis
        echo mariadb-server galera-4 rsync lsof iproute2 python3-pymysql
        echo patroni postgresql python3-etcd python3-psycopg2
        echo gunicorn serf awscli
        echo ca-certificates
        ;;
    fuzz)
        echo clang
        # Until Debian 12 and Ubuntu 24.04, libFuzzer came with clang itself.
        grep -qxE 'VERSION_CODENAME=(bullseye|jammy)' /etc/os-release || echo libclang-rt-dev
        ;;
    lint) echo clang clang-format clang-tidy shellcheck black flake8 libcmocka-dev ;;
    bench)
        echo python3 python3-yaml python3-pytest curl openssh-client openssh-server
        echo ansible clustershell pdsh
        ;;
    *)
        echo "unknown purpose \"$1\": use build, deb, demo, test, cluster, recipes, lint, fuzz or bench" >&2
        return 2
        ;;
    esac
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# The links by which systemd and init scripts start services at boot or login.
startup_links() {
    { find /etc/systemd/system /etc/systemd/user /etc/rc[2-5S].d -type l 2>/dev/null || true; } | sort
}

hold_services_back() {
    # A policy of ours may be left from a run that was killed; it is not the machine's own.
    if [[ -e $POLICY || -L $POLICY ]] && ! grep -qsF "$POLICY_MARK" $POLICY; then
        mv $POLICY $SAVED_POLICY
    fi
    printf '#!/bin/sh\n# %s\nexit 101\n' "$POLICY_MARK" >$POLICY
    chmod 755 $POLICY
}

restore_services() {
    local link
    comm -13 <(echo "$links_before") <(startup_links) | while read -r link; do
        case $link in
        /etc/systemd/*) rm -f "$link" ;;
        /etc/rc?.d/S*) mv "$link" "${link%/*}/K${link##*/S}" ;;
        esac
    done
    rm -f $POLICY
    if [[ -e $SAVED_POLICY || -L $SAVED_POLICY ]]; then mv $SAVED_POLICY $POLICY; fi
    if [[ -d /run/systemd/system ]]; then systemctl daemon-reload || true; fi
}

install_as_root() {
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    links_before=$(startup_links)
    hold_services_back
    trap restore_services EXIT
    trap 'exit 130' INT TERM HUP
    apt-get -qq update </dev/null || echo "Some package lists are out of date; trying those at hand."
    # Shown only on failure: it speaks of enabling the services that are then disabled again.
    local said
    said=$(apt-get -qq --yes --no-install-recommends --no-remove -o DPkg::Lock::Timeout=300 \
        -o Dpkg::Use-Pty=0 install "$@" </dev/null 2>&1) && return
    tail -n 30 <<<"$said" >&2
    echo "apt-get failed. Check the network and the package sources (on Ubuntu, universe)." >&2
    return 1
}

wanted=$(for purpose; do packages_for "$purpose" || exit; done | tr ' ' '\n' | sort -u)
if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. It needs: ${wanted//$'\n'/ }" >&2
    exit 0
fi

missing=()
for package in $wanted; do is_installed "$package" || missing+=("$package"); done
((${#missing[@]} > 0)) || exit 0

if ((EUID == 0)); then
    echo "Installing with apt-get, and leaving no service running or enabled: ${missing[*]}"
    install_as_root "${missing[@]}"
elif command -v sudo >/dev/null; then
    echo "Using sudo, since packages are missing."
    exec sudo "$0" "$@"
else
    echo "These packages are missing: ${missing[*]}" >&2
    echo "There is no sudo here, so run this as root: $0 $*" >&2
    exit 1
fi
