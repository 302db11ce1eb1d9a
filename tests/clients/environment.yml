# The shells and languages that the tests of clients use. ./dev test creates it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - fish=4.6.0
  - zsh=5.9
  - jq=1.8.2
  - r-base=4.5.3
  - r-jsonlite=2.0.0
  - gxx_impl_linux-64=15.3.0  # R wants one, and the build's environment has downloaded this.
