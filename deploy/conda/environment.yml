# What ./dev package needs beside the build's environment.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build=0.63.0
