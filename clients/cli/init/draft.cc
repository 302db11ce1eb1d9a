#include "clients/cli/init/draft.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "clients/cli/files/data_argument.h"
#include "clients/cli/init/pairing.h"
#include "clients/cli/init/steps_text.h"
#include "clients/cli/init/yaml_text.h"
#include "common/data/table.h"
#include "common/data/text_columns.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

constexpr size_t kMostAttributes = 8;

struct Network {
  std::string_view label, id, distance;
};
constexpr Network kForImages[] = {
    {"DINOv2", "dinov2-small"}, {"ResNet-50", "resnet50"}, {"Pixels", "pixels", "correlation"}};
constexpr Network kForTexts[] = {{"MiniLM", "minilm"}};

// A model as the short form has it, and as a step's input.
struct Model {
  std::string label, brief, full;
};

struct Models {
  void Add(const std::string& label, std::string brief, std::string full) {
    std::string distinct = label;
    // Even in quotes, the key << merges.
    for (int n = 2; distinct == "<<" || std::ranges::count(all, distinct, &Model::label) > 0; ++n) {
      distinct = absl::StrCat(label, " ", n);
    }
    all.push_back({std::move(distinct), std::move(brief), std::move(full)});
  }

  std::string Lines(int indent, std::string Model::* form) const {
    std::string lines;
    for (const Model& model : all) lines += YamlLine(indent, model.label, model.*form);
    return lines + YamlComment(indent, remarks);
  }

  std::vector<Model> all;
  std::string stimuli;  // The networks', in YAML.
  std::string remarks;
  int64_t rdms = 0;  // Beyond one for each model.
};

void AddNetworks(std::span<const Network> networks, const std::string& stimuli,
                 const std::string& options, StepsText& steps, Models& models) {
  const std::string own = stimuli == models.stimuli ? options : ", stimuli: " + stimuli + options;
  for (const auto& [label, id, distance] : networks) {
    if (steps.IsTaken(id)) continue;
    const std::string rdm = distance.empty() ? "" : absl::StrCat(", distance: ", distance);
    models.Add(
        std::string(label),
        own.empty() && rdm.empty() ? std::string(id) : absl::StrCat("{model: ", id, own, rdm, "}"),
        absl::StrCat("{rdm: {features: {embed: {stimuli: ", stimuli, ", model: ", id, options, "}}",
                     rdm, "}}"));
  }
}

// A text about each image, such as a caption or a biography.
void AddTextNetworks(const Source& list, StepsText& steps, Models& models) {
  for (const v1::Column& column : list.stimuli().attributes()) {
    if (!NamesTexts(column.name()) || !HoldsProse(ToVector(column.texts())) ||
        std::ranges::count(column.texts(), "") > 0)
      continue;
    AddNetworks(kForTexts, steps.Input(list), ", text_column: " + YamlWord(column.name()), steps,
                models);
    return;
  }
}

void AddAttributes(const Source& list, StepsText& steps, Models& models) {
  std::vector<std::string> others;
  size_t added = 0;
  for (const v1::Column& column : list.stimuli().attributes()) {
    const std::set<std::string> values(column.texts().begin(), column.texts().end());
    const bool sorts =
        values.size() > 1 && 2 * std::ssize(values) <= list.stimulus_count && !values.contains("");
    if (!sorts || ++added > kMostAttributes) {
      if (sorts || column.texts().empty()) others.push_back(column.name());
      continue;
    }
    const std::string fields = absl::StrCat("{attribute: ", YamlWord(column.name()),
                                            ", stimuli: ", steps.Input(list), "}");
    models.Add(column.name(), fields, absl::StrCat("{rdm: ", fields, "}"));
  }
  if (others.empty()) return;
  absl::StrAppend(&models.remarks, "Further attributes in ", NameOf(list), " are ",
                  QuotedList(others, 20), ". Numbers that are codes need categorical: true.\n");
}

Models ModelsOf(const Pairing& pairing, StepsText& steps) {
  Models models;
  if (pairing.stimuli != nullptr) {
    models.stimuli = steps.Input(*pairing.stimuli);
    if (pairing.stimuli->kind == Source::kImages) {
      AddNetworks(kForImages, models.stimuli, "", steps, models);
    } else {
      AddNetworks(kForTexts, models.stimuli, "", steps, models);
    }
  } else if (pairing.data != nullptr && pairing.order != nullptr && IdsAreWords(*pairing.order)) {
    models.stimuli = steps.Input(*pairing.order);
    models.remarks = "No images or texts were found, so the network reads the ids.\n";
    AddNetworks(kForTexts, models.stimuli, ", text_column: id", steps, models);
  }
  if (!models.stimuli.empty()) models.remarks += "`likeness models ls` lists other networks.\n";
  if (pairing.order == nullptr && !pairing.models.empty()) {
    models.remarks += "No file has ids, so all must have their stimuli in one order.\n";
  }
  for (const Source* source : pairing.models) {
    if (source->kind == Source::kList) {
      if (pairing.stimuli != nullptr && pairing.stimuli->kind == Source::kImages) {
        AddTextNetworks(*source, steps, models);
      }
      AddAttributes(*source, steps, models);
      continue;
    }
    const std::string input = steps.Input(*source, pairing.order);
    const std::string features = absl::StrCat("{features: ", input, "}");
    if (source->kind == Source::kCaptions) {
      models.Add("Captions", features, absl::StrCat("{rdm: ", features, "}"));
    } else if (source->kind == Source::kFeatures) {
      models.Add(StemOf(*source), features, absl::StrCat("{rdm: ", features, "}"));
    } else {
      models.Add(StemOf(*source), absl::StrCat("{rdm: ", input, "}"), input);
      models.rdms += source->participants - 1;
    }
  }
  return models;
}

Settings OptionsOf(const Pairing& pairing) {
  Settings options;
  if (pairing.lacks_stimuli) {
    options.push_back({"common_stimuli", "",
                       "Not all of these have the same stimuli. Write true to use only those that "
                       "all have, or false to be told which differ."});
  } else if (pairing.has_more_stimuli) {
    options.push_back({.key = "common_stimuli",
                       .value = "true",
                       .remark = "Some have further stimuli, which are left out."});
  }
  if (pairing.data != nullptr && !pairing.data->other_dimensions.empty()) {
    options.push_back(
        {"average_over", "",
         absl::StrCat("Each participant has several RDMs. To take their mean, write [",
                      absl::StrJoin(pairing.data->other_dimensions, ", "), "].")});
  }
  return options;
}

// Returns the short form if that is asked for and fits, and otherwise adds a step.
std::string AddPairing(const Pairing& pairing, bool in_short, StepsText& steps) {
  const Source& subject = pairing.data      ? *pairing.data
                          : pairing.stimuli ? *pairing.stimuli
                                            : *pairing.models[0];
  const std::string data = pairing.data ? steps.Input(subject, pairing.order) : "";
  const Models models = ModelsOf(pairing, steps);
  const Settings options = OptionsOf(pairing);
  if (std::ssize(models.all) + models.rdms < (pairing.data ? 1 : 2)) {
    if (pairing.data == nullptr && models.all.empty()) return "";
    steps.Add("Map of " + StemOf(subject),
              "Nothing was found to compare this with, so it is only drawn.", "layout",
              YamlLine(6, "rdm", pairing.data ? data : models.all[0].full));
    return "";
  }
  const std::string_view command = pairing.data ? "evaluate" : "compare";
  const std::string about = absl::StrCat("What the models are to predict: ", subject.summary,
                                         subject.kind == Source::kRdms && subject.participants > 1
                                             ? ", each taken for a participant's"
                                             : "");
  if (!in_short) {
    steps.Add(absl::StrCat(pairing.data ? "Models of " : "Comparison with ", StemOf(subject)), "",
              command,
              absl::StrCat(pairing.data ? YamlComment(6, about) + YamlLine(6, "data", data) : "",
                           YamlLine(6, pairing.data ? "models" : "rdms"),
                           models.Lines(8, &Model::full), YamlSettings(6, options)));
    return "";
  }
  std::string text;
  if (!models.stimuli.empty()) {
    text = YamlComment(0, pairing.stimuli ? pairing.stimuli->summary : "") +
           YamlLine(0, "stimuli", models.stimuli);
  }
  if (pairing.data) absl::StrAppend(&text, YamlComment(0, about), YamlLine(0, "data", data));
  return absl::StrCat(
      text, YamlLine(0, "models"), models.Lines(2, &Model::brief),
      YamlComment(0, absl::StrCat("`likeness ", command, " --help` lists the options.")),
      YamlLine(0, command, options.empty() ? "{}" : ""), YamlSettings(2, options), "\n");
}

void AddRecognition(const Source& test, StepsText& steps) {
  std::string fields = steps.TrialFields(test);
  if (test.studied != nullptr) fields += YamlLine(6, "studied", steps.Tables(*test.studied));
  fields += YamlSettings(6, test.studied_settings);
  if (test.studied != nullptr && test.named->kind == Source::kImages) {
    absl::StrAppend(&fields, YamlLine(6, "features"),
                    YamlLine(8, kForImages[0].label,
                             absl::StrCat("{embed: {stimuli: ", steps.Input(*test.named),
                                          ", model: ", kForImages[0].id, "}}")));
  } else {
    fields += YamlComment(
        6, "To predict false alarms, give `features` for all of the stimuli, and `studied`.");
  }
  steps.Add("Recognition in " + StemOf(test), "", "memory", fields);
}

void AddEeg(const Source& eeg, StepsText& steps) {
  std::string epochs = steps.Input(eeg), settings = YamlSettings(6, eeg.settings);
  if (eeg.content == v1::CONTENT_RECORDING) {
    epochs = steps.Add(
        "Epochs of " + StemOf(eeg), eeg.summary, "preprocess",
        absl::StrCat(
            YamlComment(6, eeg.remarks), YamlLine(6, "recordings", epochs),
            std::exchange(settings, ""),
            YamlComment(
                6,
                "Nothing is filtered or rejected unless you ask, as with:\nhigh_pass: 0.1\n"
                "low_pass: 30\nreference: average\nica: true\nbaseline: start,0\nreject: 150uV")));
  }
  const std::string scores = steps.Add(
      "Decoding of " + StemOf(eeg), eeg.content == v1::CONTENT_EPOCHS ? eeg.summary : "", "decode",
      absl::StrCat(
          YamlLine(6, "epochs", epochs), settings,
          YamlComment(6,
                      "See `likeness decode --help` for downsample, average and cross_temporal.")));
  if (eeg.participants < 2) return;
  steps.Add(
      "Clusters in " + StemOf(eeg), "", "cluster-test",
      absl::StrCat(
          YamlLine(6, "maps", scores), YamlLine(6, "chance", "0.5"),
          YamlLine(6, "value_title", "Accuracy"),
          YamlComment(
              2,
              "To compare with networks, see --help for neural-rdms, correlate and suppression.")));
}

}  // namespace

Draft DraftStudy(const Folder& folder, const Survey& survey,
                 const std::filesystem::path& from_study) {
  StepsText steps(folder, from_study);
  std::string short_form;
  for (const Pairing& pairing : PairUp(survey))
    short_form += AddPairing(pairing, short_form.empty(), steps);
  for (const Source& source : survey.sources) {
    if (source.kind == Source::kRecognition) AddRecognition(source, steps);
    if (source.kind == Source::kEeg) AddEeg(source, steps);
  }
  if (short_form.empty() && steps.text().empty()) return {};
  const std::string title = FullPath(folder.root).filename();
  return {absl::StrCat(
              YamlComment(0,
                          "Paths are relative to this file. `likeness run THIS_FILE --check` lists "
                          "any mistakes."),
              YamlLine(0, "title",
                       YamlWord(title.empty() || !CheckUtf8("", title).ok() ? "Study" : title)),
              "\n", short_form, steps.text().empty() ? "" : YamlLine(0, "steps"), steps.text()),
          steps.used()};
}

}  // namespace likeness::cli
