# Writes OUTPUT, a source file that holds the SHA-256 of everything that decides a result.
file(GLOB_RECURSE files RELATIVE ${ROOT}
     ${ROOT}/protos/* ${ROOT}/common/* ${ROOT}/services/* ${ROOT}/cmake/*)
foreach(file ${files} environment.yml CMakeLists.txt CMakePresets.json)
  file(SHA256 ${ROOT}/${file} digest)
  string(APPEND listing "${digest} ${file}\n")
endforeach()
string(SHA256 digest "${listing}")
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "common/api/build.h"
std::string_view likeness::BuildDigest() { return "@digest@"; }
std::string_view likeness::Version() { return "@VERSION@"; }
]] @ONLY)
