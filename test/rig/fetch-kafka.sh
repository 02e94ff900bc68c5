#!/bin/sh
# Copies Apache Kafka's jars into .cache/kafka, from the repository that Maven is configured to use.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
pom=$root/test/rig/pom.xml
jars=$root/.cache/kafka

# The pom is copied last, so an interrupted or outdated download never passes for a complete one.
if cmp -s "$pom" "$jars/pom.xml"; then exit 0; fi

if ! command -v mvn >/dev/null; then
  echo "fetch-kafka.sh needs Maven (Debian: apt-get install maven)" >&2
  exit 1
fi

rm -rf "$jars"
mvn --batch-mode --quiet --file "$pom" dependency:copy-dependencies -DoutputDirectory="$jars"
cp "$pom" "$jars/pom.xml"
