#include "services/statistics/service.h"

#include "services/statistics/analyses/analyses.h"

namespace likeness::statistics {

std::vector<Analysis> Analyses() {
  return {
      MakeAnalysis<v1::ComputeRdmRequest>("float64 (products of float32 features may be float32)",
                                          ComputeRdm),
      MakeAnalysis<v1::CompareRequest>("float64", Compare),
      MakeAnalysis<v1::EvaluateRequest>("float64", Evaluate),
  };
}

}  // namespace likeness::statistics
