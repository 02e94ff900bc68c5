#!/bin/sh
# Builds a Schema Registry in .cache/registry, from the repository that Maven is configured to use.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
project=$root/test/rig/registry
folder=$root/.cache/registry

# The mark is written last, so an interrupted or outdated build never passes for a complete one.
if cmp -s "$project/pom.xml" "$folder/built"; then exit 0; fi

rm -rf "$folder"
mkdir -p "$root/.cache"
cp -R "$project" "$folder"
mvn --batch-mode --quiet --global-settings "$folder/settings.xml" --file "$folder/pom.xml" package quarkus:build
cp "$project/pom.xml" "$folder/built"
