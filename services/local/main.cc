// likeness-local: every service in one process, with the queue and the cache in memory.
#include "services/decoding/service.h"
#include "services/embedding/service.h"
#include "services/faces/service.h"
#include "services/statistics/service.h"
#include "services/store/program/program.h"
#include "services/studies/service.h"

int main(int argc, char** argv) {
  return likeness::store::RunStoreProgram(
      argc, argv,
      {likeness::embedding::MakeService(), likeness::statistics::MakeService(),
       likeness::decoding::MakeService(), likeness::faces::MakeService(),
       likeness::studies::MakeService(likeness::studies::StepsRun::kInThisProcess)});
}
