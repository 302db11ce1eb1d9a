#include "services/store/formats/generator_mark.h"

#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/data/array.h"
#include "common/data/digest.h"
#include "common/data/names.h"
#include "common/models/origin.h"

namespace likeness::store {

std::optional<v1::Data> WithGeneratorMarked(const v1::Data& data) {
  const v1::Origin& origin = OriginOf(data.array());
  if (!IsKnown(origin) || !IsOneOf(origin.layer(), "z w w+")) return std::nullopt;
  v1::Data marked = data;
  v1::Dimension& units = *marked.mutable_array()->mutable_dimensions()->rbegin();
  units.clear_labels();
  for (int64_t i = 1; i <= units.size(); ++i) units.add_labels(absl::StrCat(kUnitDimension, i));
  absl::StrAppend(&*units.mutable_labels()->rbegin(), "_",
                  absl::StrReplaceAll(origin.layer(), {{"+", "plus"}}), "_", origin.fingerprint());
  return marked;
}

void RecallGenerator(v1::Dimension& units) {
  if (units.labels().empty()) return;
  const std::vector<std::string> parts = absl::StrSplit(*units.labels().rbegin(), '_');
  if (parts.size() != 3 || !IsOneOf(parts[1], "z w wplus") || !IsDigest(parts[2])) return;
  units.clear_labels();
  v1::Origin& origin = *units.mutable_origin();
  origin.set_model("generator " + parts[2].substr(0, 8));
  origin.set_layer(absl::StrReplaceAll(parts[1], {{"plus", "+"}}));
  origin.set_fingerprint(parts[2]);
}

}  // namespace likeness::store
