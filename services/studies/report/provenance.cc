#include "services/studies/report/provenance.h"

#include <nlohmann/json.hpp>

#include "common/api/build.h"
#include "common/data/kinds.h"

namespace likeness::studies {

std::string ProvenanceJson(std::string_view study, const Plan& plan,
                           std::span<const v1::Result> results) {
  using nlohmann::json;
  json steps = json::array();
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const v1::Provenance& provenance = results[i].provenance();
    json outputs = json::array();
    for (const v1::Output& output : results[i].outputs()) {
      outputs.push_back({{"name", output.name()},
                         {"digest", output.digest()},
                         {"summary", Summarise(output.data())}});
    }
    steps.push_back({{"name", plan.steps[i].Name()},
                     {"line", plan.steps[i].line},
                     {"method", provenance.method()},
                     {"request", json::parse(provenance.request())},
                     {"key", provenance.key()},
                     {"build", provenance.build()},
                     {"device", provenance.device()},
                     {"precision", provenance.precision()},
                     {"outputs", std::move(outputs)}});
  }
  const json all = {{"version", Version()},
                    {"build", BuildDigest()},
                    {"file_name", plan.file_name},
                    {"study", study},
                    {"steps", std::move(steps)}};
  return all.dump(2) + "\n";
}

}  // namespace likeness::studies
