#!/bin/sh
# Installs conda-forge's build of MinIO into .cache, as the S3 server of the tests.
set -eu

folder=$(cd "$(dirname "$0")/../.." && pwd)/.cache/minio

# The mark is written last, so an interrupted install never passes for a complete one.
if [ -f "$folder/installed" ] || command -v minio >/dev/null; then exit; fi
if ! command -v micromamba >/dev/null; then
  echo "Put minio on the PATH, or install micromamba so that this script can fetch it." >&2
  exit 1
fi
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$folder" --channel conda-forge minio-server
touch "$folder/installed"
