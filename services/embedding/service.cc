#include "services/embedding/service.h"

namespace likeness::embedding {

std::vector<Analysis> Analyses() { return {}; }

}  // namespace likeness::embedding
