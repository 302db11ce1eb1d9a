#include "services/statistics/service.h"

#include <algorithm>

#include "services/statistics/analyses/analyses.h"
#include "services/statistics/analyses/stand_ins.h"
#include "services/statistics/families.h"

namespace likeness::statistics {

Service MakeService() {
  std::vector<Analysis> analyses = {
      MakeAnalysis<v1::CompareRequest>("float64", Compare),
      MakeAnalysis<v1::EvaluateRequest>("float64", Evaluate),
  };
  for (const auto family :
       {AnovaAnalyses, BehaviourAnalyses, ClusterAnalyses, FittingAnalyses, GeometryAnalyses,
        NeuralAnalyses, OperationAnalyses, RecognitionAnalyses}) {
    std::ranges::move(family(), std::back_inserter(analyses));
  }
  for (Analysis& analysis : analyses) analysis = ReadyForStandIns(std::move(analysis));
  // With a second slot, a quick job need not wait for a long one.
  return {.analyses = std::move(analyses), .slots = 2};
}

}  // namespace likeness::statistics
