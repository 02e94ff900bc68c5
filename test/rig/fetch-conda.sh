#!/bin/sh
# Installs conda-forge's builds of programs that tests start into .cache/<set>. Name the sets, or none for all.
set -eu

cache=$(cd "$(dirname "$0")/../.." && pwd)/.cache

packages_of() {
  case $1 in
  minio) echo minio-server ;;
  node24) echo nodejs=24 ;;
  postgres) echo postgresql pgvector ;;
  deploy) echo kubernetes-helm kubernetes-server kubernetes-client etcd docker-compose ;;
  *) echo "There is no set $1; there is minio, node24, postgres, deploy." >&2 && return 1 ;;
  esac
}

[ $# -gt 0 ] || set -- minio node24 postgres deploy
for name; do
  packages=$(packages_of "$name")
  # The list is written last, so an interrupted or outdated install never passes for a complete one.
  if [ "$(cat "$cache/$name/installed" 2>/dev/null)" = "$packages" ]; then continue; fi
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba, so that this script can fetch $packages from conda-forge." >&2
    exit 1
  fi
  rm -rf "${cache:?}/$name"
  # shellcheck disable=SC2086
  micromamba create --quiet --yes --prefix "$cache/$name" --channel conda-forge $packages
  echo "$packages" >"$cache/$name/installed"
done
