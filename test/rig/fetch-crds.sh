#!/bin/sh
# Copies the Prometheus operator's own definitions of ServiceMonitor and PrometheusRule into .cache/crds, from its Go module.
set -eu

module=github.com/prometheus-operator/prometheus-operator@v0.85.0
crds=$(cd "$(dirname "$0")/../.." && pwd)/.cache/crds

# The name is written last, so an interrupted or outdated download never passes for a complete one.
if [ "$(cat "$crds/installed" 2>/dev/null)" = $module ]; then exit 0; fi

if ! command -v go >/dev/null; then
  echo "fetch-crds.sh needs Go (Debian: apt-get install golang-go)" >&2
  exit 1
fi

go mod download $module
rm -rf "$crds"
mkdir -p "$crds"
for kind in servicemonitors prometheusrules; do
  cat "$(go env GOMODCACHE)/$module/example/prometheus-operator-crd/monitoring.coreos.com_$kind.yaml" >"$crds/$kind.yaml"
done
echo $module >"$crds/installed"
