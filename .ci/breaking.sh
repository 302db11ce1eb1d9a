#!/usr/bin/env bash
# Fails if an API would break a client of the last release. Usage: breaking.sh DESCRIPTOR_SET
#
# The release's descriptors are a file, so a shallow clone or a copy without history is checked too.
# At a release, renew them:
#   buf build build/protos/likeness.binpb --path likeness --exclude-imports --exclude-source-info \
#     -o .ci/released.binpb
set -euo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
# That file lacks Google's descriptors, which are put before it.
buf build "$1" --exclude-path likeness -o - | cat - "$here/released.binpb" |
  buf breaking "$1" --against - --config "$here/../buf.yaml" --path likeness --exclude-imports
echo "The API is compatible with the last release."
