#!/bin/sh
# Installs a current and an old pylance into .cache, as other writers of tables. The benchmarks use DuckDB from the first.
set -eu

cache=$(cd "$(dirname "$0")/../.." && pwd)/.cache

# The list is written last, so an interrupted or outdated install never passes for a complete one.
install() {
  folder=$cache/$1
  shift
  if [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ]; then return; fi
  python3 -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
  echo "$*" >"$folder/installed"
}

install pylance-current pylance==15.0.0 duckdb==2.0.1 numpy
install pylance-old pylance==0.20.0 numpy
