#!/bin/sh
# Installs into .cache a current and an old pylance, as other writers of tables, and schemathesis, which tests the HTTP API.
# Also what the Python client's checks and the recipes need.
# With `peers`, the benchmarks' peers instead.
set -eu

cache=$(cd "$(dirname "$0")/../.." && pwd)/.cache

# The list is written last, so an interrupted or outdated install never passes for a complete one.
install() {
  folder=$cache/$1
  shift
  if [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ]; then return; fi
  python3 -m venv --clear "$folder"
  # Python compiles the few modules that are used when it first imports them.
  "$folder/bin/pip" install --no-compile --quiet --disable-pip-version-check "$@"
  echo "$*" >"$folder/installed"
}

if [ "${1-}" = peers ]; then
  install peers pylance==15.0.0 deltalake==1.7.0 duckdb==2.0.1 polars==2.2.0 orjson==3.13.0 numpy "dlt[postgres]==1.31.0"
  exit
fi
install pylance-current pylance==15.0.0 numpy duckdb==2.0.1 ruff==0.17.8 "confluent-kafka[avro]==2.16.2"
install pylance-old pylance==0.20.0 numpy
install schemathesis schemathesis==4.32.5 hypothesis==6.177.3
install python-client pyarrow==27.0.0 lancedb==0.42.1 polars==2.2.0 duckdb==2.0.1 mypy==2.5.0 pytest==9.2.0
