#include "common/models/origin.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/data/digest.h"
#include "common/errors/wording.h"
#include "common/models/families.h"

namespace likeness {
namespace {

constexpr size_t kShownDigits = 8;

std::string ShortFingerprint(const v1::Origin& origin) {
  return Quoted(origin.fingerprint().substr(0, kShownDigits));
}

std::string NetworkName(const v1::Origin& origin) {
  const bool untrained = std::ranges::count(origin.options(), "untrained=true") > 0;
  return (untrained ? "an untrained " : "") + Quoted(origin.model());
}

std::string OptionsOf(const v1::Origin& origin) {
  if (origin.options().empty()) return "the default options";
  std::vector<std::string> options(origin.options().begin(), origin.options().end());
  std::ranges::sort(options);
  return absl::StrJoin(options, ", ");
}

}  // namespace

std::string Fingerprint(const v1::Model& model, std::optional<int64_t> untrained_seed) {
  std::vector<std::string> files;
  for (const v1::File& file : model.files()) {
    if (untrained_seed && !file.path().ends_with(".json")) continue;
    std::string& content = files.emplace_back();
    for (const v1::Chunk& chunk : file.chunks()) content += chunk.digest();
  }
  std::ranges::sort(files);
  // The pixel model has nothing but its name.
  const bool bare = files.empty() && model.architecture().empty();
  // A generator's file is the same generator, whether it was added first or not.
  const std::string architecture = IsGenerator(model) ? "" : model.architecture();
  return DigestOf(absl::StrCat(bare ? model.source() : architecture, "\n",
                               untrained_seed ? absl::StrCat(*untrained_seed) : "", "\n",
                               absl::StrJoin(files, "\n")));
}

v1::Origin MakeOrigin(const v1::Input& model, std::string_view layer,
                      std::optional<int64_t> untrained_seed) {
  const v1::Model& value = model.value().model();
  v1::Origin origin;
  origin.set_model(value.source().empty() ? model.label() : value.source());
  origin.set_fingerprint(Fingerprint(value, untrained_seed));
  origin.set_layer(layer);
  if (untrained_seed) {
    origin.add_options("untrained=true");
    origin.add_options(absl::StrCat("seed=", *untrained_seed));
  }
  return origin;
}

const v1::Origin& OriginOf(const v1::Array& array) {
  if (array.dimensions().empty()) return v1::Origin::default_instance();
  return array.dimensions().rbegin()->origin();
}

std::string DescribeOrigin(const v1::Origin& origin) {
  if (!IsKnown(origin)) return "an unknown network";
  const std::string& layer = origin.layer();
  const bool is_space = layer == "z" || layer == "w" || layer == "w+";
  return absl::StrCat(Quoted(origin.model()),
                      layer.empty() ? "" : (is_space ? " in the space " : " at layer ") + layer,
                      origin.options().empty() ? "" : " (" + OptionsOf(origin) + ")");
}

std::string NetworkDifference(const v1::Origin& expected, const v1::Origin& found) {
  if (!IsKnown(expected) || !IsKnown(found) || expected.fingerprint() == found.fingerprint()) {
    return "";
  }
  if (NetworkName(expected) != NetworkName(found)) {
    return absl::StrCat(NetworkName(found), ", and not from ", NetworkName(expected));
  }
  return absl::StrCat(NetworkName(found), " with other weights or another configuration ",
                      "(fingerprint ", ShortFingerprint(found), ", and not ",
                      ShortFingerprint(expected), ")");
}

std::string OriginDifference(const v1::Origin& expected, const v1::Origin& found) {
  if (!IsKnown(expected) || expected.fingerprint() != found.fingerprint()) {
    return NetworkDifference(expected, found);
  }
  if (expected.layer() != found.layer()) {
    return absl::StrCat("layer ", found.layer(), " of ", NetworkName(found),
                        ", and not from layer ", expected.layer());
  }
  if (OptionsOf(expected) == OptionsOf(found)) return "";
  return absl::StrCat(NetworkName(found), " with ", OptionsOf(found), ", and not with ",
                      OptionsOf(expected));
}

}  // namespace likeness
