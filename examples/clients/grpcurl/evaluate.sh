#!/usr/bin/env bash
# Tests a model's features against people's RDMs, with grpcurl and jq. The server's reflection
# stands in for the protos.
#
#   LIKENESS_SERVER=127.0.0.1:7420 LIKENESS_TOKEN=... evaluate.sh people.csv features.csv >fit.csv
set -euo pipefail

# Sends the requests on standard input. For TLS, drop -plaintext.
call() {
  # shellcheck disable=SC2016 # grpcurl fills the token in, so that ps does not show it.
  grpcurl -plaintext -max-msg-sz 268435456 -expand-headers \
    -H 'authorization: Bearer ${LIKENESS_TOKEN}' -d @ "$LIKENESS_SERVER" "$1"
}

# Starts a job, waits for it, and prints its Result.
run() {
  local operation
  operation=$(call "$1") || return
  until jq --exit-status .done <<<"$operation" >/dev/null; do
    operation=$(jq '{name}' <<<"$operation" | call google.longrunning.Operations/WaitOperation) ||
      return
  done
  jq 'if .error then .error.message + "\n" | halt_error(1) else .response end' <<<"$operation"
}

# Uploads a file in chunks, reads it as CONTENT, and prints an Input that refers to it.
import() {
  # shellcheck disable=SC2016 # split runs the filter for each chunk.
  split --bytes 4M --filter 'printf "{\"content\": \"%s\"}" "$(base64 --wrap 0)"' -- "$2" |
    call likeness.v1.StoreService/UploadChunks |
    jq --arg content "$1" --arg path "${2##*/}" '{$content, files: [{$path, chunks}]}' |
    run likeness.v1.StoreService/Import |
    jq '{digest: .outputs[0].digest}'
}

people=$(import CONTENT_RDMS "$1")
features=$(import CONTENT_FEATURES "$2")
rdm=$(jq '{features: ., distance: "DISTANCE_CORRELATION"}' <<<"$features" |
  run likeness.v1.StatisticsService/ComputeRdm | jq '{digest: .outputs[0].digest, label: "model"}')
result=$(jq --argjson rdm "$rdm" '{data: ., models: [$rdm]}' <<<"$people" |
  run likeness.v1.StatisticsService/Evaluate)

jq --raw-output '.finding, .notes[]?' <<<"$result" >&2
jq '{data: {digest: .outputs[0].digest}, format: "csv"}' <<<"$result" |
  call likeness.v1.StoreService/Export | jq --raw-output .content | base64 --decode
