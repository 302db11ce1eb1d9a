#include <utility>

#include "absl/strings/str_join.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "common/images/decode.h"
#include "services/embedding/analyses/setup.h"
#include "services/embedding/stimuli/text_column.h"
#include "services/embedding/stimuli/texts.h"

namespace likeness::embedding {
namespace {

constexpr size_t kMostListed = 50;
constexpr size_t kLongestPrefix = 10'000;

// Such as `"a" (600), "b" (513)`, of the texts whose count is above zero.
std::string ListCounts(const StimulusTexts& texts,
                       absl::FunctionRef<int64_t(const Tokens&)> count) {
  std::vector<std::string> listed;
  int64_t unlisted = 0;
  for (int64_t index = 0; index < texts.count(); ++index) {
    const int64_t counted = count(texts.tokens(index));
    if (counted == 0) continue;
    if (listed.size() == kMostListed) {
      ++unlisted;
    } else {
      listed.push_back(absl::StrCat(Quoted(texts.id(index)), " (", counted, ")"));
    }
  }
  return absl::StrJoin(listed, ", ") + (unlisted ? absl::StrCat(" and ", unlisted, " more") : "");
}

std::vector<std::string> NotesOn(const StimulusTexts& texts) {
  std::vector<std::string> notes, maybe_missing;
  const std::string unknown = ListCounts(texts, [](auto& tokens) { return tokens.unknown_count; });
  if (!unknown.empty()) {
    notes.push_back(
        absl::StrCat("These texts have words or characters that the model's vocabulary "
                     "lacks, and that it cannot tell apart: ",
                     unknown, "."));
  }
  for (int64_t index = 0; index < texts.count(); ++index) {
    if (IsOneOf(texts.text(index), "na nan n/a #n/a <na>"))
      maybe_missing.push_back(texts.id(index));
  }
  if (!maybe_missing.empty()) {
    notes.push_back(absl::StrCat("The texts of ", QuotedList(maybe_missing),
                                 " look like missing values, and were embedded as written."));
  }
  if (!texts.keeps_order()) {
    notes.emplace_back(
        "The rows are in the natural order of their ids, and not in the order given.");
  }
  return notes;
}

}  // namespace

// e5's files do not state it. Its makers prescribe this one for comparing like with like.
std::string PrefixOf(const v1::EmbedRequest& request) {
  const bool is_e5 = request.model().value().model().source().starts_with("intfloat/e5-");
  return request.prefix().empty() && is_e5 ? "query: " : request.prefix();
}

absl::StatusOr<Setup> SetUpTexts(const v1::EmbedRequest& request, ModelCache& models,
                                 Context& context) {
  if (request.prefix().size() > kLongestPrefix) {
    return AtField("prefix", BadInput("The prefix is over ", kLongestPrefix, " bytes long."));
  }
  if (!request.background().empty()) {  // Other jobs embed texts without one.
    RETURN_IF_ERROR(AtField("background", ParseColour(request.background()).status()));
  }
  ASSIGN_OR_RETURN(Setup setup, SetUpNetwork(request, Modality::kTexts, models, context));
  const Network::Reading& reading = setup.network->outline().reading;
  const v1::StimulusSet& set = request.stimuli().value().stimulus_set();
  absl::StatusOr<ChosenTexts> chosen = ChooseTexts(set, request.text_column());
  RETURN_IF_ERROR(AtField("text_column", chosen.status()));
  auto texts = std::make_unique<StimulusTexts>(set, std::move(chosen->texts));
  const std::string prefix = PrefixOf(request);
  RETURN_IF_ERROR(AtField("stimuli", texts->Tokenize(reading, prefix, context)));

  const std::string cut = ListCounts(*texts, [](const Tokens& tokens) {
    return tokens.uncut_count > std::ssize(tokens.ids) ? tokens.uncut_count : 0;
  });
  if (!cut.empty() && !request.truncate()) {
    return AtField("truncate",
                   BadInput("The model takes at most ", reading.context_length,
                            " tokens, and these texts have more: ", cut,
                            ". Shorten them, or use --truncate to cut off their ends."));
  }
  std::vector<std::string> notes = NotesOn(*texts);
  std::string methods = absl::StrCat(" Texts were ", reading.description, ".");
  if (!prefix.empty()) absl::StrAppend(&methods, " Each began with the prefix \"", prefix, "\".");
  if (!cut.empty()) {
    absl::StrAppend(&methods, " Longer texts were cut to ", reading.context_length, " tokens.");
    notes.insert(notes.begin(), absl::StrCat("These texts lost their ends, as the model takes ",
                                             reading.context_length, " tokens: ", cut, "."));
  }
  if (!chosen->note.empty()) notes.insert(notes.begin(), chosen->note);
  setup.report = [methods, notes](v1::Result& result) {
    result.mutable_methods()->append(methods);
    result.mutable_notes()->Add(notes.begin(), notes.end());
  };
  setup.stimuli = std::move(texts);
  return setup;
}

}  // namespace likeness::embedding
