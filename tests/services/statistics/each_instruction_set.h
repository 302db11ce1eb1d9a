#pragma once

#include <gtest/gtest.h>

#include "hwy/targets.h"

namespace likeness::statistics {

// Runs `test` with the kernels for each instruction set that this processor has.
template <typename Test>
void ForEachInstructionSet(Test test) {
  const int64_t supported = hwy::SupportedTargets();
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE2}) {
    if (!(supported & target)) continue;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace likeness::statistics
