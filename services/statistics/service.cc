#include "services/statistics/service.h"

namespace likeness::statistics {

std::vector<Analysis> Analyses() { return {}; }

}  // namespace likeness::statistics
