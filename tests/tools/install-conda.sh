#!/bin/bash
# Installs what Debian lacks from conda-forge into FOLDER.
#
# Usage: install-conda.sh PURPOSE FOLDER     (cluster or recipes)
set -euo pipefail
# Some tests run these programs as another user.
umask 022

case $1 in
cluster) readonly PACKAGES=(consul kubernetes-server kubernetes-client openssh) ;;
recipes) readonly PACKAGES=(opensearch traefik nomad moto) ;;
*) echo "unknown purpose \"$1\": use cluster or recipes" >&2 && exit 2 ;;
esac
folder=$(realpath --canonicalize-missing "$2")

[[ $(cat "$folder/installed" 2>/dev/null) != "${PACKAGES[*]}" ]] || exit 0
if ! command -v micromamba >/dev/null; then
    cat >&2 <<MESSAGE
make test-$1 needs programs that Debian lacks: ${PACKAGES[*]}.
They come from conda-forge, by micromamba, which is not on the PATH. It is a single file, and needs
no root: see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
Or go without them: "make test" runs every other test, and ".ci/run --without-cluster" all else.
MESSAGE
    exit 1
fi

echo "Installing from conda-forge into $folder: ${PACKAGES[*]}"
# Its --quiet hides errors too.
if ! said=$(micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge \
    "${PACKAGES[@]}" </dev/null 2>&1); then
    tail -n 30 <<<"$said" >&2
    exit 1
fi
# OpenSearch will not start without this folder, which its package leaves out.
[[ ! -d $folder/libexec/opensearch ]] || mkdir -p "$folder/libexec/opensearch/plugins"
echo "${PACKAGES[*]}" >"$folder/installed"
