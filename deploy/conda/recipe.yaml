# Packages programs that are already built. ./dev package stages them and runs package.py, which
# adds the version, the build string, the source and the run requirements.
package:
  name: likeness

build:
  script: cp --archive bin share "$PREFIX"
  dynamic_linking:
    binary_relocation: false  # They look in $ORIGIN/../lib already.

tests:
  - package_contents:
      bin: [likeness, likeness-local, likeness-parse]
      files:
        - share/likeness/protos/likeness/v1/store.proto
        - share/likeness/protos/google/longrunning/operations.proto
        - share/bash-completion/completions/likeness

about:
  summary: Tells a lab which models see the world as people and brains do
