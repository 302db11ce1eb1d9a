#include "services/studies/plan/shorthand.h"

#include <algorithm>

#include "common/errors/wording.h"
#include "likeness/v1/embedding.pb.h"
#include "likeness/v1/statistics.pb.h"
#include "services/studies/plan/keys.h"

namespace likeness::studies {
namespace {

constexpr size_t kMostModels = 500;          // The table of their pairs must fit its limit too.
constexpr size_t kMostValuesOfAModel = 600;  // They are copied for each layer.

struct Models {
  void Add(Node model, std::string network = "-") {
    networks.children.push_back({Node::kText, model.line, "", std::move(network)});
    inputs.children.push_back(std::move(model));
  }
  size_t size() const { return inputs.children.size(); }

  Node inputs;
  Node networks;  // As `evaluate` takes them: for each input, that of which it is a layer.
  bool has_layers = false;
};

size_t CountValues(const Node& node) {
  size_t count = 1;
  for (const Node& child : node.children) count += CountValues(child);
  return count;
}

absl::Status RoomForModels(const Node& model, size_t count) {
  if (count <= kMostModels) return absl::OkStatus();
  return BadNode(model, "a study may have at most ", kMostModels, " models. Split it up.");
}

Node Mapping(std::string_view key, int line, std::vector<Node> entries = {}) {
  return {Node::kMapping, line, std::string(key), "", std::move(entries)};
}

Node WithKey(std::string_view key, Node node) {
  node.key = key;
  return node;
}

std::vector<std::string> ModelKeys() {
  std::vector<std::string> keys = KeysOf(*v1::EmbedRequest::descriptor());
  std::ranges::copy(KeysOf(*v1::ComputeRdmRequest::descriptor()), std::back_inserter(keys));
  keys.emplace_back("rdm");
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

// The outputs of a network's `embed` step, in the network's order. An empty name is its main one.
std::vector<std::string> OutputsOf(const Node& embed, const std::string& label,
                                   const LayerNames& all_layers) {
  if (all_layers.contains(label)) return all_layers.at(label);
  std::vector<std::string> layers;
  for (const Node& entry : embed.children) {
    const FieldDescriptor* field = FieldWithKey(*v1::EmbedRequest::descriptor(), entry.key);
    if (field->number() != v1::EmbedRequest::kLayersFieldNumber) continue;
    for (const Node& layer : ItemsOf(entry)) layers.push_back(layer.text);
  }
  const bool several = layers.size() > 1 || std::ranges::count(layers, "all") > 0;
  return {several ? std::string(kEveryOutput) : ""};
}

// A network's entry holds the fields of `embed` and of `rdm`, side by side. Each of its layers
// becomes a model; they share one pass, since equal steps are merged.
absl::Status AddNetwork(const Node& model, const LayerNames& all_layers, Models& models) {
  Node embed = Mapping("embed", model.line);
  Node rdm = Mapping("rdm", model.line);
  for (const Node& entry : model.children) {
    const bool embeds = FieldWithKey(*v1::EmbedRequest::descriptor(), entry.key) != nullptr;
    (embeds ? embed : rdm).children.push_back(entry);
  }
  const std::vector<std::string> layers = OutputsOf(embed, model.key, all_layers);
  RETURN_IF_ERROR(RoomForModels(model, models.size() + layers.size()));
  for (const std::string& layer : layers) {
    Node features = Mapping("features", model.line, {embed});
    features.children.push_back({Node::kText, model.line, std::string(kLabelKey), model.key});
    if (!layer.empty()) {
      features.children.push_back({Node::kText, model.line, std::string(kOutputKey), layer});
    }
    const std::string label = layers.size() > 1 ? absl::StrCat(model.key, " ", layer) : model.key;
    Node input = Mapping(label, model.line, {rdm});
    input.children[0].children.push_back(std::move(features));
    models.Add(std::move(input), layers.size() > 1 ? model.key : "-");
  }
  models.has_layers |= layers.size() > 1;
  return absl::OkStatus();
}

absl::Status AddModel(Node model, const Node* stimuli, const LayerNames& all_layers,
                      Models& models) {
  if (model.kind == Node::kText) model = Mapping(model.key, model.line, {WithKey("model", model)});
  RETURN_IF_ERROR(Expect(model, Node::kMapping, "{model: resnet50}"));
  RETURN_IF_ERROR(RoomForModels(model, models.size() + 1));
  for (const Node& entry : model.children) {
    if (entry.key != "rdm" && !FieldWithKey(*v1::EmbedRequest::descriptor(), entry.key) &&
        !FieldWithKey(*v1::ComputeRdmRequest::descriptor(), entry.key)) {
      return UnknownKey(entry, "a model", ModelKeys());
    }
  }
  const std::vector<std::string> sources = {"model", "features", "attribute", "rdm"};
  if (std::ranges::count_if(sources, [&](const auto& key) { return model.Find(key); }) != 1) {
    return BadNode(model, Quoted(model.key), " needs exactly one of ", QuotedList(sources), ".");
  }
  if (const Node* rdm = model.Find("rdm")) {
    if (model.children.size() > 1) {
      return BadNode(model, Quoted(model.key), " is a finished RDM. Remove its other keys.");
    }
    const bool computes =
        rdm->kind == Node::kMapping && !rdm->Find("import") && !rdm->Find("layer-rdms");
    models.Add(computes ? model : WithKey(model.key, *rdm));
    return absl::OkStatus();
  }
  if (stimuli && !model.Find("stimuli")) model.children.push_back(*stimuli);
  if (!model.Find("stimuli") && !model.Find("features")) {
    return BadNode(model, Quoted(model.key), " needs stimuli. Add a line such as stimuli: images");
  }
  if (CountValues(model) > kMostValuesOfAModel) {
    return BadNode(model, Quoted(model.key), " has, with its stimuli, over ", kMostValuesOfAModel,
                   " values. Put a list of ids in a file, and images in a folder.");
  }
  if (model.Find("model")) return AddNetwork(model, all_layers, models);
  models.Add(Mapping(model.key, model.line, {WithKey("rdm", model)}));
  return absl::OkStatus();
}

Models ExpandModels(const Node& listed, const Node* stimuli, const LayerNames& all_layers,
                    Faults& faults) {
  Models models{Mapping("models", listed.line), {Node::kList, listed.line, "networks"}};
  if (listed.kind == Node::kMapping) {
    for (const Node& model : listed.children) {
      faults.Passes(AddModel(model, stimuli, all_layers, models));
    }
    return models;
  }
  for (const Node& id : ItemsOf(listed)) {
    faults.Passes(
        id.text.empty()
            ? BadNode(id, "give each model a line such as DINOv2: dinov2-small, with no dash.")
            : AddModel(WithKey(id.text, id), stimuli, all_layers, models));
  }
  return models;
}

// A step named after its command, with the study's options for it.
absl::StatusOr<Node> StepOf(std::string_view command, const Node& study, const Node& models) {
  Node fields = Mapping(command, models.line);
  if (const Node* options = study.Find(command); options && options->kind != Node::kEmpty) {
    RETURN_IF_ERROR(Expect(*options, Node::kMapping, "{measure: rho-a}"));
    fields = *options;
  }
  const Node* stimuli = study.Find("stimuli");
  if (stimuli && !fields.Find("stimuli")) fields.children.push_back(*stimuli);
  if (command == "evaluate") fields.children.push_back(*study.Find("data"));
  fields.children.push_back(models);
  return Mapping(command, fields.line, {fields});
}

}  // namespace

std::vector<std::string> ShorthandKeys() {
  return {"stimuli", "data", "models", "evaluate", "compare"};
}

absl::StatusOr<std::vector<Node>> ExpandShorthand(const Node& study, const LayerNames& all_layers,
                                                  Faults& faults) {
  std::vector<Node> steps;
  if (!study.Find("models")) {
    for (const std::string& key : ShorthandKeys()) {
      if (const Node* entry = study.Find(key)) {
        return BadNode(*entry, Quoted(key), " goes with \"models\", which the study lacks. Add a ",
                       "line such as models: [dinov2-small, pixels]");
      }
    }
    return steps;
  }
  const Models models =
      ExpandModels(*study.Find("models"), study.Find("stimuli"), all_layers, faults);
  if (models.size() == 0 && !faults.all().empty()) return steps;
  if (study.Find("data")) {
    ASSIGN_OR_RETURN(steps.emplace_back(), StepOf("evaluate", study, models.inputs));
    Node& fields = steps.back().children[0];
    if (models.has_layers && !fields.Find("networks") && !fields.Find("network")) {
      fields.children.push_back(models.networks);
    }
  } else if (study.Find("evaluate") || !study.Find("compare")) {
    return BadNode(models.inputs,
                   "the models need \"data\" to predict. Name the participants' RDMs in a ",
                   "line such as data: people.mat");
  }
  if (study.Find("compare")) {
    ASSIGN_OR_RETURN(steps.emplace_back(),
                     StepOf("compare", study, WithKey("rdms", models.inputs)));
  }
  return steps;
}

}  // namespace likeness::studies
