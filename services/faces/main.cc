// likeness-faces: a worker of the faces service.
#include "common/remote/worker_program.h"
#include "services/faces/service.h"

int main(int argc, char** argv) {
  return likeness::RunWorkerProgram(argc, argv, likeness::faces::MakeService());
}
