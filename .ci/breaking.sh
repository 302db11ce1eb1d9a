#!/usr/bin/env bash
# Fails if the protos would break a client of the last release, whose commit is in .ci/released.
# Usage, from the root of a checkout: .ci/breaking.sh FOLDER_OF_GOOGLES_PROTOS
set -euo pipefail

imports=$1
release=$(<.ci/released)
if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
  echo "buf breaking was SKIPPED: this clone lacks the last release. Run: git fetch --unshallow"
  exit
fi
work=$(mktemp --directory)
trap 'rm -r "$work"' EXIT
git archive "$release" protos | tar --extract --directory "$work"

describe() {
  protoc -I "$1" -I "$imports" --include_imports --include_source_info --descriptor_set_out "$2" \
    "$1"/likeness/v1/*.proto
}
describe "$work/protos" "$work/released.binpb"
describe protos "$work/now.binpb"
buf breaking "$work/now.binpb" --against "$work/released.binpb" --config buf.yaml
echo "buf breaking: the API is compatible with ${release:0:12}."
