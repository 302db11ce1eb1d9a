// What this process may use. A cgroup's limits (a container's, a Slurm job's) come before the
// hardware's.
#pragma once

#include <cstdint>
#include <string>

namespace likeness {

int AvailableThreads();
int64_t AvailableMemory();

// Such as "cpu: AMD EPYC (family 26, model 2)". Results are bit for bit the same on one such type.
std::string ProcessorType();

}  // namespace likeness
