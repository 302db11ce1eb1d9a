#include "services/store/hub/hub.h"

#include <algorithm>
#include <regex>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/data/chunks.h"
#include "common/errors/wording.h"
#include "common/models/aliases.h"
#include "common/models/records.h"
#include "common/system/small_file.h"
#include "services/store/hub/snapshot.h"

namespace likeness::store {
namespace {

// OWNER/NAME, by the hub's rules. They also keep an id from leaving its URL or its cache folder.
bool IsHubId(std::string_view name) {
  static const std::regex kForm(R"(\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?)");
  return name.size() < 200 && std::regex_match(name.begin(), name.end(), kForm) &&
         name.find("--") == name.npos && name.find("..") == name.npos;
}

// Refuses what could not be run, so that its weights are not fetched for nothing.
absl::Status CheckUsable(const ChosenFiles& files, bool with_weights) {
  if (files.type.name.empty()) {
    return BadInput(
        "It has no config.json that names an architecture. Download its weights, and "
        "see `likeness models add --help`.");
  }
  ASSIGN_OR_RETURN(const Family* family, FindFamily(files.type));
  const bool has_processor =
      files.Contains("preprocessor_config.json") || files.Contains("processor_config.json");
  const bool needs_processor = files.architecture == "onnx"
                                   ? !files.Contains("tokenizer.json")
                                   : !family->takes_texts && !files.type.is_variant;
  if (needs_processor && !has_processor) {
    return BadInput("It has no preprocessor_config.json, which says how images are prepared.");
  }
  if (!family->takes_images && !files.Contains("tokenizer.json")) {
    return BadInput(
        "It has no tokenizer.json. Load it with transformers, save it and its "
        "tokenizer with save_pretrained, and give that folder.");
  }
  if (with_weights && files.weights.empty()) {
    return BadInput("It has no model.safetensors, no pytorch_model.bin and no shards of either.");
  }
  return absl::OkStatus();
}

absl::StatusOr<ChosenFiles> ChooseUsable(const std::string& id, CachedSnapshot& snapshot,
                                         bool with_weights) {
  absl::StatusOr<ChosenFiles> files = ChooseModelFiles(snapshot, with_weights);
  if (files.ok() && snapshot.commit().empty()) return NoSuchModel(id, 404);
  const absl::Status status = files.ok() ? CheckUsable(*files, with_weights) : files.status();
  if (absl::IsInvalidArgument(status)) return Within("Model " + Quoted(id), status);
  RETURN_IF_ERROR(status);
  return files;
}

// The weights come last, after all that may fail.
absl::StatusOr<ChosenFiles> Download(const std::string& id, HubSnapshot& hub, bool with_weights) {
  ASSIGN_OR_RETURN(ChosenFiles files, ChooseUsable(id, hub, with_weights));
  for (const std::string& path : files.descriptions) RETURN_IF_ERROR(hub.Fetch(path));
  // It only names the licence, and the cache may be read-only.
  if (hub.Has(kModelCard).value_or(false)) hub.Fetch(kModelCard).IgnoreError();
  for (const std::string& path : files.weights) RETURN_IF_ERROR(hub.Fetch(path));
  // Other programs may need the weights of the commit that the cache knows as main.
  if (hub.cache().MainCommit() != hub.commit() && (with_weights || !WeightsAreCached(id))) {
    hub.cache().SetMainCommit(hub.commit()).IgnoreError();
  }
  return files;
}

// transformers fetches none of a sentence model's own files, and without them the pooling would be
// wrong. A download of the whole repository shows in its card, unless that is a sentence model's. A
// language model has no such files.
bool MayLackItsPooling(CachedSnapshot& cached) {
  if (std::ranges::count(cached.unknown(), "modules.json") == 0) return false;
  const std::string config = cached.Read("config.json").value_or("");
  const absl::StatusOr<std::string> card = cached.Read(std::string(kModelCard));
  if (card.ok()) return absl::StrContains(*card, "sentence-transformers");
  return !absl::StrContains(config, "LMHeadModel") && !absl::StrContains(config, "ForCausalLM");
}

// Empty if the cache can serve as it is. Weights in another format than the preferred one will do.
std::string DoubtAbout(CachedSnapshot& cached) {
  for (const std::string& path : cached.unknown()) {
    const bool is_weights = LooksLikeWeights(absl::StripSuffix(path, ".index.json"));
    if (cached.Lists(path) && !is_weights) return "lacks " + path;
  }
  return MayLackItsPooling(cached) ? "does not tell whether the model declares its pooling" : "";
}

struct CachedModel {
  std::string commit;
  ChosenFiles files;
};

// The hub is asked only if the cache cannot tell which files make up the model, or lacks one.
absl::StatusOr<CachedModel> CacheModel(const std::string& id, bool with_weights, Afford afford,
                                       Context& context) {
  CachedSnapshot cached(id);
  const absl::StatusOr<ChosenFiles> at_hand = ChooseUsable(id, cached, with_weights);
  // Nobody marks the absence of a configuration, since that is asked for before the commit is
  // known.
  const auto matters = [](const std::string& path) { return path != "config.json"; };
  if (at_hand.ok() && std::ranges::none_of(cached.unknown(), matters)) {
    return CachedModel{cached.commit(), *at_hand};
  }
  HubSnapshot hub(id, afford, context);
  const absl::StatusOr<ChosenFiles> fetched = Download(id, hub, with_weights);
  if (fetched.ok()) return CachedModel{hub.commit(), *fetched};
  // A hub that has named no commit is away, or keeps the model from this server.
  if (!hub.commit().empty() || !at_hand.ok()) return fetched.status();
  RETURN_IF_ERROR(context.KeepGoing());
  if (const std::string doubt = DoubtAbout(cached); !doubt.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("The Hugging Face cache has only a part of ", Quoted(id), ", which ", doubt,
                     ", and the hub cannot be asked. Run `hf download ", id,
                     "` where it can, or give the model's folder."));
  }
  return CachedModel{cached.commit(), *at_hand};
}

std::string LicenceOf(const std::string& id, const HubCache& cache, const std::string& commit) {
  std::string licence = LicenceInCard(ReadSmallFile(cache.PathOf(commit, kModelCard)).value_or(""));
  const Alias* alias = FindAlias(id);
  return licence.empty() && alias != nullptr ? std::string(alias->licence) : licence;
}

}  // namespace

absl::StatusOr<std::string> PublishedModelId(std::string_view name,
                                             std::vector<std::string> stored) {
  if (const Alias* alias = FindAlias(name)) return std::string(alias->id());
  if (IsHubId(name)) return std::string(name);
  std::vector<std::string> aliases;
  for (const Alias& alias : Aliases()) aliases.emplace_back(alias.name);
  stored.insert(stored.end(), aliases.begin(), aliases.end());
  return absl::NotFoundError(absl::StrCat("No model is called ", Quoted(name), ".",
                                          DidYouMean(name, stored), " The aliases are ",
                                          QuotedList(aliases, aliases.size()),
                                          "; a Hugging Face id (OWNER/NAME), a model's folder or a "
                                          "stored model (see `likeness models ls`) also serves."));
}

std::optional<v1::Model> BuiltInModel(std::string_view id, bool with_weights) {
  const Alias* alias = FindAlias(id);
  if (alias == nullptr || (alias->on_hub() && (with_weights || alias->preset.empty()))) return {};
  v1::Model model;
  model.set_source(id);
  model.set_architecture(alias->preset);
  return model;
}

absl::StatusOr<v1::Model> PullModel(const std::string& id, Afford afford, Context& context,
                                    bool with_weights) {
  if (std::optional<v1::Model> built_in = BuiltInModel(id)) return *std::move(built_in);
  ASSIGN_OR_RETURN(CachedModel cached, CacheModel(id, with_weights, afford, context));
  const HubCache cache(id);
  v1::Model model;
  model.set_source(id);
  model.set_revision(cached.commit);
  model.set_architecture(cached.files.architecture);
  model.set_licence(LicenceOf(id, cache, cached.commit));
  std::vector<std::string> paths = std::move(cached.files.descriptions);
  paths.insert(paths.end(), cached.files.weights.begin(), cached.files.weights.end());
  for (const std::string& path : paths) {
    ChunkWriter writer(context);
    const auto append = [&](std::string_view bytes) { return writer.Append(bytes); };
    RETURN_IF_ERROR(cache.Read(cached.commit, path, append, context));
    v1::File& file = *model.add_files();
    file.set_path(path);
    ASSIGN_OR_RETURN(*file.mutable_chunks(), writer.Finish());
  }
  return model;
}

bool WeightsAreCached(const std::string& id) {
  CachedSnapshot cached(id);
  const absl::StatusOr<ChosenFiles> files = ChooseModelFiles(cached);
  return files.ok() && !files->weights.empty();
}

}  // namespace likeness::store
