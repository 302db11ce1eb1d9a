#!/usr/bin/env bash
# Makes the README's picture: the top of the report that `./dev demo` wrote. Needs Firefox.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
scratch=$(mktemp --directory)
trap 'rm -r "$scratch"' EXIT
firefox --headless --profile "$scratch" --window-size 1000,1000 --screenshot "$scratch/top.png" \
  "file://$PWD/build/demo/report/report.html"
python -c 'import sys; from PIL import Image
Image.open(sys.argv[1]).convert("RGB").crop((0, 0, 985, 812)).quantize(128).save(sys.argv[2], optimize=True)' \
  "$scratch/top.png" docs/report.png
