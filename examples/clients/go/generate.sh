#!/usr/bin/env bash
# Generates the stubs in ./api. Needs protoc, protoc-gen-go and protoc-gen-go-grpc.
# Usage: generate.sh PREFIX/share/likeness/protos
set -euo pipefail

module=example.org/likeness
mapfile -t files < <(cd "$1" && printf '%s\n' likeness/v1/*.proto google/longrunning/*.proto)
options=module=$module
for file in "${files[@]}"; do
  options+=",M$file=$module/api/${file%/*}" # The protos name no Go package of their own.
done
protoc -I "$1" --go_out=. --go_opt="$options" --go-grpc_out=. --go-grpc_opt="$options" "${files[@]}"
