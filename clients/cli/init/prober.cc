#include "clients/cli/init/prober.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clients/cli/connection/jobs.h"
#include "clients/cli/files/upload.h"
#include "common/data/kinds.h"
#include "common/data/labelled_stimuli.h"
#include "common/data/names.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

constexpr int64_t kMostBytesInAll = 4 * Prober::kMostBytes;
constexpr std::string_view kMostSeconds = "120";

// The settings that answer a refusal, going by the option that it names. None if there are none.
Settings AnswerTo(std::string_view refusal) {
  const auto names = [&](std::string_view flag) { return absl::StrContains(refusal, flag); };
  const auto ask = [&](std::string_view what) { return absl::StrCat(refusal, "\n", what); };
  if (names("--highest-similarity")) {
    return {{"highest_similarity", "1e12",
             "These values may be similarities. Write the highest that is possible, such as 1 for "
             "correlations. If higher means less alike, make the line dissimilarities: true."},
            {"ignore_diagonal", "true", "", false}};
  }
  if (names("--average-halves")) {
    return {{"average_halves", "true", ask("Write true to take the mean of the two halves.")}};
  }
  if (names("--ignore-diagonal")) {
    return {{"ignore_diagonal", "true", ask("Write true if these are dissimilarities.")}};
  }
  if (names("--files-are")) {
    return {{"files_are", "participants",
             "Is each file one participant's, or one run? Write participants or runs."}};
  }
  if (names("--allow-missing-stimuli")) {
    return {{"allow_missing_stimuli", "true", ask("Write true if that is as it should be.")}};
  }
  const size_t choice = refusal.find("Choose one value of ");
  if (choice != refusal.npos && names("--average-over")) {
    const std::string column = QuotedIn(refusal.substr(choice)).at(0);
    return {{"where", "", ask(absl::StrCat("Write ", column, "=VALUE."))},
            {"average_over", column, "", false}};
  }
  if (names("--task") && names("tasks") && !QuotedIn(refusal).empty()) {
    return {{"task", QuotedIn(refusal).back(), ask("Write one of the tasks.")}};
  }
  return {};
}

// Tries again for as long as a refusal raises a new question.
absl::StatusOr<v1::Output> WithAnswers(Settings& settings,
                                       absl::FunctionRef<absl::StatusOr<v1::Output>()> attempt) {
  absl::StatusOr<v1::Output> output = attempt();
  const absl::Status first = output.status();
  while (!output.ok()) {
    const Settings answer = AnswerTo(output.status().message());
    if (answer.empty() || std::ranges::count(settings, answer[0].key, &Setting::key) > 0) {
      return first;
    }
    settings.insert(settings.end(), answer.begin(), answer.end());
    output = attempt();
  }
  return output;
}

void Record(v1::Data data, Source& source) {
  source.summary = Summarise(data);
  source.other_dimensions.clear();
  source.stimulus_count = data.stimulus_set().ids_size();
  if (!data.has_array() || source.kind == Source::kEeg) {
    source.data = std::move(data);
    return;
  }
  for (const v1::Dimension& dimension : data.array().dimensions()) {
    if (dimension.name() == kPairDimension) {
      source.stimulus_count = StimuliForPairs(dimension.size());
    } else if (dimension.name() == kStimulusDimension) {
      source.stimulus_count = dimension.size();
    } else if (dimension.name() == kParticipantDimension) {
      source.participants = dimension.size();
    } else if (dimension.name() != kUnitDimension) {
      source.other_dimensions.push_back(dimension.name());
    } else if (source.kind == Source::kFeatures) {
      source.units = dimension.size();
    }
  }
  if (source.kind == Source::kRdms) {
    source.summary =
        absl::StrCat(Counted(source.participants, source.other_dimensions.empty() ? "RDM" : "set"),
                     source.other_dimensions.empty() ? "" : " of RDMs", " of ",
                     Counted(source.stimulus_count, "stimulus", "stimuli"));
  }
  *source.data.mutable_stimulus_set() = StimuliOf(data.array()).value_or(v1::StimulusSet());
}

}  // namespace

absl::Status Prober::Remember(const absl::Status& status) {
  // Reading a file may take too much memory or time, or end the parser.
  if (!IsBadInput(status) && !absl::IsResourceExhausted(status) &&
      !absl::IsDeadlineExceeded(status) && !absl::IsAborted(status) && !absl::IsInternal(status)) {
    failure_.Update(status);
  }
  return status;
}

absl::StatusOr<v1::Output> Prober::Run(Message& request, const Settings& settings) {
  RETURN_IF_ERROR(failure_);
  Settings all = settings;
  all.push_back({"timeout", std::string(kMostSeconds)});
  for (const Setting& setting : all) {
    const FieldDescriptor* field = request.GetDescriptor()->FindFieldByName(setting.key);
    if (field == nullptr) return BadInput("It has no option ", setting.key, ".");
    if (!setting.value.empty()) RETURN_IF_ERROR(SetFromText(request, *field, setting.value));
  }
  absl::StatusOr<Operation> operation = StartJob(connection_, request);
  RETURN_IF_ERROR(Remember(operation.status()));
  absl::StatusOr<v1::Result> result =
      AwaitJob(connection_, *std::move(operation), OnInterrupt::kCancel);
  RETURN_IF_ERROR(Remember(result.status()));
  notes_ = absl::StrJoin(result->notes(), "\n");
  if (result->outputs().empty()) return absl::InternalError("The job gave no data.");
  return std::move(*result->mutable_outputs(0));
}

absl::StatusOr<v1::Output> Prober::ImportOnce(const std::vector<std::string>& paths,
                                              const Source& source) {
  RETURN_IF_ERROR(failure_);
  int64_t bytes = 0, new_bytes = 0;
  for (const std::string& path : paths) {
    bytes += folder_.BytesIn(path);
    if (!uploads_.contains(path)) new_bytes += folder_.BytesIn(path);
  }
  if (bytes > kMostBytes || uploaded_bytes_ + new_bytes > kMostBytesInAll) {
    return BadInput("It was not read: the limit is ", HumanBytes(kMostBytes), " each and ",
                    HumanBytes(kMostBytesInAll), " in all.");
  }
  uploaded_bytes_ += new_bytes;
  v1::ImportRequest request;
  request.set_content(source.content);
  for (const std::string& path : paths) {
    if (!uploads_.contains(path)) {
      const std::filesystem::path full = folder_.root / path;
      google::protobuf::RepeatedPtrField<v1::File> manifest;
      Upload upload{.manifest = &manifest};
      ASSIGN_OR_RETURN(upload.files, ListFiles({&full, 1}, v1::CONTENT_UNSPECIFIED));
      const absl::Status sent = UploadFiles(connection_, {&upload, 1});
      RETURN_IF_ERROR(Remember(sent));
      uploads_[path] = std::move(manifest);
    }
    request.mutable_files()->MergeFrom(uploads_[path]);
  }
  return Run(request, source.import);
}

absl::Status Prober::Import(Source& source) {
  ASSIGN_OR_RETURN(v1::Output output,
                   WithAnswers(source.import, [&] { return ImportOnce(source.paths, source); }));
  source.digests = {output.digest()};
  source.remarks = notes_;
  Record(std::move(*output.mutable_data()), source);
  return absl::OkStatus();
}

absl::Status Prober::ImportEach(Source& source) {
  source.digests.clear();
  for (const std::string& path : source.paths) {
    ASSIGN_OR_RETURN(v1::Output output, ImportOnce({path}, source));
    if (source.digests.empty()) source.data = std::move(*output.mutable_data());
    source.names_participants =
        std::ranges::any_of(source.data.table().columns(), NamesParticipants, &v1::Column::name);
    source.digests.push_back(output.digest());
  }
  return absl::OkStatus();
}

absl::Status Prober::Analyse(Source& source, const Inputs& inputs) {
  const MethodDescriptor& method = **std::ranges::find_if(
      JobMethods(), [&](const auto* each) { return RuleOf(*each).command() == source.command; });
  const auto attempt = [&] {
    const std::unique_ptr<Message> request = NewRequest(method);
    const auto add = [&](const std::string& name) -> v1::Input& {
      const FieldDescriptor* field = method.input_type()->FindFieldByName(name);
      const auto* reflection = request->GetReflection();
      return google::protobuf::DownCastMessage<v1::Input>(
          field->is_repeated() ? *reflection->AddMessage(request.get(), field)
                               : *reflection->MutableMessage(request.get(), field));
    };
    for (size_t i = 0; i < source.paths.size(); ++i) {
      v1::Input& trials = add("trials");
      trials.set_digest(source.digests[i]);
      trials.set_label(source.paths[i]);
    }
    for (const auto& [name, input] : inputs) add(name) = input;
    return Run(*request, source.settings);
  };
  ASSIGN_OR_RETURN(v1::Output output, WithAnswers(source.settings, attempt));
  source.remarks = notes_;
  if (output.data().has_array()) Record(std::move(*output.mutable_data()), source);
  return absl::OkStatus();
}

std::vector<std::string> QuotedIn(std::string_view message) {
  const std::vector<std::string> parts = absl::StrSplit(message, '"');
  std::vector<std::string> quoted;
  for (size_t i = 1; i + 1 < parts.size(); i += 2) quoted.push_back(parts[i]);
  return quoted;
}

}  // namespace likeness::cli
