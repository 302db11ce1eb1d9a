#include "services/store/catalog/inputs.h"

#include "common/data/kinds.h"
#include "common/data/labelled_stimuli.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "common/models/awaited_weights.h"
#include "common/models/by_fingerprint.h"
#include "common/models/families.h"
#include "common/models/origin.h"
#include "services/store/hub/hub.h"

namespace likeness::store {
namespace {

constexpr size_t kLongestLabel = 1000;

absl::Status ResolveName(Catalog& catalog, std::string_view collection, v1::Input& input) {
  if (input.label().size() > kLongestLabel) {
    return BadInput("The label ", Quoted(input.label()), " is over ", kLongestLabel,
                    " bytes long.");
  }
  if (!input.has_name()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Item item, catalog.Find(input.name(), collection));
  ASSIGN_OR_RETURN(const ItemName name, ParseItemName(catalog.project(), input.name()));
  if (input.label().empty()) input.set_label(LabelOf(name));
  input.set_digest(item.digest());
  return absl::OkStatus();
}

// True for a stored Table where one is wanted. It has no chunks to hold, so it need not be parsed.
absl::StatusOr<bool> UseStoredTable(Catalog& catalog, v1::Content content, v1::Input& input) {
  if (CollectionFor(content) != CollectionFor(v1::CONTENT_TABLE)) return false;
  RETURN_IF_ERROR(ResolveName(catalog, CollectionFor(content), input));
  ASSIGN_OR_RETURN(const bool is_table, catalog.IsTable(input.digest()));
  return is_table ? catalog.Touch(input.digest()) : false;
}

// Earlier versions and unnamed models count: a mapper's generator may have been replaced under its
// name, or have been given as a file.
absl::Status ResolveFingerprint(Catalog& catalog, std::string_view fingerprint, v1::Input& input) {
  ASSIGN_OR_RETURN(const std::vector<std::string> digests, catalog.DigestsOfModels());
  for (const std::string& digest : digests) {
    const absl::StatusOr<v1::Data> data = catalog.GetData(digest);
    if (!data.ok() || AwaitsWeights(data->model()) || Fingerprint(data->model()) != fingerprint) {
      continue;
    }
    if (input.label().empty()) input.set_label(data->model().source());
    input.set_digest(digest);
    return absl::OkStatus();
  }
  return absl::NotFoundError("No stored model has the fingerprint " + Quoted(fingerprint) + ".");
}

absl::Status NoSuchModel(Catalog& catalog, std::string_view name) {
  ASSIGN_OR_RETURN(const v1::ListItemsResponse page, catalog.List({}, "models"));
  std::vector<std::string> stored;
  for (const v1::Item& item : page.items()) {
    ASSIGN_OR_RETURN(const ItemName own, ParseItemName(catalog.project(), item.name()));
    stored.push_back(own.name);
  }
  return PublishedModelId(name, std::move(stored)).status();
}

// Leaves the input with a stored name, a digest or a value, or returns false and leaves the id to
// pull.
absl::StatusOr<bool> ResolveModel(Catalog& catalog, v1::Input& input, WeightsUse use) {
  const auto stored = [&](std::string_view name) {
    return catalog.Find(absl::StrCat("models/", name)).ok();
  };
  const std::string name = input.name();
  if (name.starts_with("projects/") || name.starts_with("models/") || stored(name)) return true;
  if (name.starts_with(kByFingerprint)) {
    RETURN_IF_ERROR(ResolveFingerprint(catalog, name.substr(kByFingerprint.size()), input));
    return true;
  }
  if (input.label().empty()) input.set_label(name);
  const absl::StatusOr<std::string> id = PublishedModelId(name);
  // Any architecture can be had untrained. Its worker knows which there are.
  const bool may_be_untrained = use == WeightsUse::kUnread || use == WeightsUse::kUnknown;
  if (!id.ok() && may_be_untrained && FindFamily({name, true}).ok()) {
    if (use == WeightsUse::kUnknown) return false;
    v1::Model& model = *input.mutable_value()->mutable_model();
    model.set_source(name);
    model.set_architecture(name);
    return true;
  }
  if (!id.ok()) return NoSuchModel(catalog, name);
  input.set_name(*id);
  if (stored(*id)) return true;
  const std::optional<v1::Model> built_in =
      BuiltInModel(*id, use == WeightsUse::kRead || use == WeightsUse::kUnknown);
  if (built_in) *input.mutable_value()->mutable_model() = *built_in;
  return built_in.has_value();
}

}  // namespace

std::string_view CollectionFor(v1::Content content) {
  switch (content) {
    case v1::CONTENT_STIMULI:
      return "stimulusSets";
    case v1::CONTENT_TABLE:
    case v1::CONTENT_ARRANGEMENTS:
      return "tables";
    case v1::CONTENT_FEATURES:
    case v1::CONTENT_RDMS:
    case v1::CONTENT_RECORDING:
    case v1::CONTENT_EPOCHS:
    case v1::CONTENT_MAPS:
    case v1::CONTENT_LATENTS:
      return "arrays";
    case v1::CONTENT_MODEL:
      return "models";
    default:
      return "";
  }
}

absl::StatusOr<std::string> LoadInput(Catalog& catalog, v1::Content content, v1::Input& input,
                                      ChunkLease& lease) {
  const std::string_view collection = CollectionFor(content);
  RETURN_IF_ERROR(ResolveName(catalog, collection, input));
  std::string digest = input.digest();
  if (input.has_digest()) {
    ASSIGN_OR_RETURN(*input.mutable_value(), catalog.GetData(digest));
    RETURN_IF_ERROR(catalog.Touch(digest).status());
  } else if (input.has_value()) {
    input.DiscardUnknownFields();
    RETURN_IF_ERROR(Within(input.label(), Validate(input.value())));
  } else {
    return BadInput("The input is empty. Give its name, digest or value.");
  }
  // An earlier step's RDMs or features stand for the stimuli that label them.
  if (content == v1::CONTENT_STIMULI) {
    if (auto set = StimuliOf(input.value().array()))
      *input.mutable_value()->mutable_stimulus_set() = *std::move(set);
  }
  if (!collection.empty() && CollectionOf(input.value()) != collection) {
    return BadInput(input.label().empty() ? "The input" : Quoted(input.label()), " (",
                    Summarise(input.value()), ") cannot be used as ", Spelling(content),
                    ". Import its file as ", Spelling(content), ".");
  }
  RETURN_IF_ERROR(Within(input.label(), lease.HoldAll(input.value())));
  return digest;
}

absl::Status LoadInputToSend(Catalog& catalog, v1::Content content, v1::Input& input,
                             ChunkLease& lease) {
  ASSIGN_OR_RETURN(const bool is_table, UseStoredTable(catalog, content, input));
  if (!is_table) return LoadInput(catalog, content, input, lease).status();
  RETURN_IF_ERROR(catalog.PassData(input.digest(), input, v1::Input::kValueFieldNumber));
  input.clear_digest();
  return absl::OkStatus();
}

WeightsUse WeightsUseOf(const Message& request, const FieldDescriptor& field) {
  const WeightsUse read =
      RehearsingOf(request) == Rehearsing::kNo ? WeightsUse::kRead : WeightsUse::kRehearsed;
  if (field.name() != "model") return read;
  const FieldDescriptor* untrained = request.GetDescriptor()->FindFieldByName("untrained");
  const bool unread = untrained != nullptr
                          ? request.GetReflection()->GetBool(request, untrained)
                          : request.GetTypeName() == "likeness.v1.ListLayersRequest";
  return unread ? WeightsUse::kUnread : read;
}

absl::Status FixInput(Catalog& catalog, v1::Content content, v1::Input& input, ChunkLease& lease,
                      WeightsUse use) {
  if (content == v1::CONTENT_MODEL && input.has_name()) {
    ASSIGN_OR_RETURN(const bool at_hand, ResolveModel(catalog, input, use));
    if (!at_hand) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const bool is_table, UseStoredTable(catalog, content, input));
  if (is_table) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::string digest, LoadInput(catalog, content, input, lease));
  if (digest.empty()) {
    ASSIGN_OR_RETURN(digest, catalog.PutData(input.value()));
  }
  input.set_digest(digest);
  return absl::OkStatus();
}

}  // namespace likeness::store
