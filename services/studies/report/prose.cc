#include "services/studies/report/prose.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/api/build.h"

namespace likeness::studies {
namespace {

// Texts in the order of their first mention, each with the steps that gave it.
class Mentions {
 public:
  void Add(std::string_view text, const Step& step) {
    std::vector<const Step*>& steps = steps_[text];
    if (steps.empty()) texts_.push_back(text);
    if (steps.empty() || steps.back() != &step) steps.push_back(&step);
  }
  const std::vector<std::string_view>& texts() const { return texts_; }
  size_t StepCount(std::string_view text) const { return steps_.at(text).size(); }

  std::string Labels(std::string_view text) const {
    std::vector<std::string_view> labels;
    for (const Step* step : steps_.at(text)) {
      for (const std::string& label : step->labels) {
        if (!std::ranges::count(labels, label)) labels.push_back(label);
      }
    }
    return absl::StrJoin(labels, ", ");
  }

 private:
  std::vector<std::string_view> texts_;
  std::map<std::string_view, std::vector<const Step*>> steps_;
};

// A sentence ends at a full stop before a capital, outside brackets and quotes.
std::vector<std::string_view> Sentences(std::string_view text) {
  std::vector<std::string_view> sentences;
  size_t start = 0;
  int brackets = 0;
  bool quoted = false;
  for (size_t i = 0; i + 2 < text.size(); ++i) {
    brackets += (text[i] == '(') - (text[i] == ')');
    quoted ^= text[i] == '"';
    if (brackets == 0 && !quoted && text.substr(i, 2) == ". " && absl::ascii_isupper(text[i + 2])) {
      sentences.push_back(text.substr(start, i + 1 - start));
      start = i + 2;
    }
  }
  if (start < text.size()) sentences.push_back(text.substr(start));
  return sentences;
}

// The commands in the order in which data flows through them.
std::vector<std::string_view> Commands(const Plan& plan) {
  std::vector<int> distance_to_end(plan.steps.size());
  std::map<std::string_view, int> farthest;
  for (size_t i = plan.steps.size(); i-- > 0;) {
    for (const Link& link : plan.steps[i].links) {
      distance_to_end[link.step] = std::max(distance_to_end[link.step], distance_to_end[i] + 1);
    }
    int& distance = farthest[plan.steps[i].command()];
    distance = std::max(distance, distance_to_end[i]);
  }
  std::vector<std::string_view> commands;
  for (const Step& step : plan.steps) {
    if (!std::ranges::count(commands, step.command())) commands.push_back(step.command());
  }
  std::ranges::stable_sort(commands, std::greater(),
                           [&](std::string_view command) { return farthest[command]; });
  return commands;
}

}  // namespace

std::string MethodsParagraph(const Plan& plan, std::span<const v1::Result> results) {
  std::string paragraph;
  for (const std::string_view command : Commands(plan)) {
    Mentions sentences;
    size_t steps = 0;
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      if (plan.steps[i].command() != command) continue;
      ++steps;
      for (const auto sentence : Sentences(results[i].methods())) {
        sentences.Add(sentence, plan.steps[i]);
      }
    }
    for (const std::string_view sentence : sentences.texts()) {
      const bool of_all = sentences.StepCount(sentence) == steps;
      absl::StrAppend(&paragraph, absl::StripSuffix(sentence, "."),
                      of_all ? "" : " [" + sentences.Labels(sentence) + "]", ". ");
    }
  }
  return absl::StrCat(paragraph, "All analyses were run with Likeness ", Version(), ".");
}

std::vector<std::string> Notes(const Plan& plan, std::span<const v1::Result> results) {
  Mentions mentions;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    for (const std::string& note : results[i].notes()) mentions.Add(note, plan.steps[i]);
  }
  std::vector<std::string> notes;
  for (const std::string_view note : mentions.texts()) {
    notes.push_back(absl::StrCat(mentions.Labels(note), ": ", note));
  }
  return notes;
}

}  // namespace likeness::studies
