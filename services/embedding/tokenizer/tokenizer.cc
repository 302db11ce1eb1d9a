// Reads tokenizer.json. A part that is missing, or of the wrong type, makes the JSON library throw.
#include "services/embedding/tokenizer/tokenizer.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/data/json.h"
#include "common/errors/wording.h"
#include "services/embedding/tokenizer/characters.h"
#include "services/embedding/tokenizer/pipeline.h"

namespace likeness::embedding {
namespace {

using Json = nlohmann::json;

constexpr int64_t kMostIds = 1 << 24;
constexpr int kMostSteps = 16;
constexpr int64_t kLongestWord = 1000;

const std::string& TextOf(const Json& value) { return value.get_ref<const std::string&>(); }
const Json::array_t& ListOf(const Json& value) { return value.get_ref<const Json::array_t&>(); }
bool Has(const Json& part, const char* key) { return part.contains(key) && !part[key].is_null(); }

template <typename T>
T Option(const Json& part, const char* key, T fallback) {
  return Has(part, key) ? part[key].get<T>() : fallback;
}

absl::Status NotImplemented(std::string_view kind, std::string_view name) {
  return BadInput("The ", kind, " ", Quoted(name),
                  " is not implemented. Choose a model with a tokenizer like BERT's, GPT-2's, "
                  "RoBERTa's or CLIP's.");
}

class Reader {
 public:
  explicit Reader(Pipeline& pipeline) : pipeline_(pipeline) {}

  absl::Status Read(const Json& file) {
    const Json& model = file.at("model");
    // Early files do not name their model.
    const std::string type =
        Option<std::string>(model, "type",
                            Has(model, "merges")                     ? "BPE"
                            : Has(model, "max_input_chars_per_word") ? "WordPiece"
                            : model.at("vocab").is_array()           ? "Unigram"
                                                                     : "WordLevel");
    if (type != "BPE" && type != "WordPiece") return NotImplemented("model", type);
    RETURN_IF_ERROR(ReadSteps(file, "normalizer", "normalizers", &Reader::ReadNormalizer));
    RETURN_IF_ERROR(ReadSteps(file, "pre_tokenizer", "pretokenizers", &Reader::ReadSplitter));
    RETURN_IF_ERROR(ReadSteps(file, "post_processor", "processors", &Reader::ReadFrame));
    const auto& entries = model.at("vocab").get_ref<const Json::object_t&>();
    vocabulary_.reserve(entries.size());
    for (const auto& [token, id] : entries) {
      ASSIGN_OR_RETURN(vocabulary_[token], UseId(id));
    }
    if (Has(file, "added_tokens")) RETURN_IF_ERROR(ReadAddedTokens(file["added_tokens"]));
    return type == "BPE" ? ReadBpe(model) : ReadWordPiece(model);
  }

 private:
  using ReadStep = absl::Status (Reader::*)(const Json& step, const std::string& type);

  absl::StatusOr<int32_t> UseId(const Json& id) {
    if (!id.is_number_integer() || id < 0 || id >= kMostIds) {
      return BadInput("A token's id must be a whole number from 0 to ", kMostIds - 1, ".");
    }
    pipeline_.highest_id = std::max(pipeline_.highest_id, id.get<int64_t>());
    return id.get<int32_t>();
  }

  absl::Status ReadSteps(const Json& file, const char* key, const char* members, ReadStep read) {
    return Has(file, key) ? ReadSequence(file[key], members, read) : absl::OkStatus();
  }

  absl::Status ReadSequence(const Json& step, const char* members, ReadStep read) {
    if (++steps_ > kMostSteps) return BadInput("It has more than ", kMostSteps, " steps.");
    const std::string& type = TextOf(step.at("type"));
    if (type != "Sequence") return (this->*read)(step, type);
    for (const Json& member : ListOf(step.at(members))) {
      RETURN_IF_ERROR(ReadSequence(member, members, read));
    }
    return absl::OkStatus();
  }

  static absl::StatusOr<Pattern> ReadPattern(const Json& step) {
    const Json& pattern = step.at("pattern");
    if (Has(pattern, "String")) return NotImplemented("pattern", TextOf(pattern["String"]));
    return Pattern::Compile(TextOf(pattern.at("Regex")));
  }

  absl::Status ReadNormalizer(const Json& step, const std::string& type) {
    Normalizer& normalizer = pipeline_.normalizers.emplace_back();
    if (type == "BertNormalizer") {
      const bool lower_case = step.at("lowercase");
      normalizer = BertNormalizer{step.at("clean_text"), step.at("handle_chinese_chars"),
                                  Option(step, "strip_accents", lower_case), lower_case};
    } else if (type == "Lowercase") {
      normalizer = InLowerCase;
    } else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      const NormalForm form = {.composed = type.back() == 'C', .compatibility = type[2] == 'K'};
      normalizer = [form](std::string_view text) { return InNormalForm(text, form); };
    } else if (type == "Replace") {
      ASSIGN_OR_RETURN(const Pattern pattern, ReadPattern(step));
      const std::string& content = TextOf(step.at("content"));
      if (content.size() > 1) return NotImplemented("replacement", content);
      normalizer = [=](std::string_view text) { return pattern.Replace(text, content); };
    } else {
      return NotImplemented("normalizer", type);
    }
    return absl::OkStatus();
  }

  absl::Status ReadSplitter(const Json& step, const std::string& type) {
    if (has_bytes_) return NotImplemented("pre-tokenizer", type + " after ByteLevel");
    Splitter& splitter = pipeline_.splitters.emplace_back();
    if (type == "BertPreTokenizer") {
      splitter = SplitAsBert;
    } else if (type == "ByteLevel") {
      has_bytes_ = true;
      ASSIGN_OR_RETURN(splitter, MakeByteLevelSplitter(step.at("add_prefix_space"),
                                                       Option(step, "use_regex", true)));
    } else if (type == "Split") {
      if (TextOf(step.at("behavior")) != "Removed" || !step.at("invert").get<bool>()) {
        return NotImplemented("pre-tokenizer", "Split, " + TextOf(step["behavior"]));
      }
      ASSIGN_OR_RETURN(const Pattern words, ReadPattern(step));
      splitter = [words](std::string_view text, TakePiece take) { words.ForEachMatch(text, take); };
    } else {
      return NotImplemented("pre-tokenizer", type);
    }
    return absl::OkStatus();
  }

  absl::Status ReadFrame(const Json& step, const std::string& type) {
    if (type == "ByteLevel") return absl::OkStatus();  // It changes only offsets.
    if (std::exchange(has_frame_, true)) return NotImplemented("second post-processor", type);
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      ASSIGN_OR_RETURN(pipeline_.opening.emplace_back(), UseId(step.at("cls").at(1)));
      ASSIGN_OR_RETURN(pipeline_.closing.emplace_back(), UseId(step.at("sep").at(1)));
      return absl::OkStatus();
    }
    if (type != "TemplateProcessing") return NotImplemented("post-processor", type);
    int texts = 0;
    for (const Json& piece : ListOf(step.at("single"))) {
      const bool is_text = Has(piece, "Sequence");
      const Json& fields = piece.at(is_text ? "Sequence" : "SpecialToken");
      if (fields.at("type_id").get<double>() != 0)
        return NotImplemented("template option", "type_id");
      texts += is_text;
      if (is_text) continue;
      std::vector<int32_t>& side = texts == 0 ? pipeline_.opening : pipeline_.closing;
      for (const Json& id :
           ListOf(step.at("special_tokens").at(TextOf(fields.at("id"))).at("ids"))) {
        if (side.size() == kMostSteps) return BadInput("Its template has too many tokens.");
        ASSIGN_OR_RETURN(side.emplace_back(), UseId(id));
      }
    }
    return texts == 1 ? absl::OkStatus() : BadInput("Its template must hold the text once.");
  }

  absl::Status ReadAddedTokens(const Json& added) {
    // The library numbers them itself, whatever ids the file states.
    int64_t next_id = std::ssize(vocabulary_);
    std::set<std::string_view> seen;
    for (const Json& entry : ListOf(added)) {
      const std::string& content = TextOf(entry.at("content"));
      if (content.empty() || !seen.insert(content).second) continue;
      if (std::ssize(content) > kLongestWord) return NotImplemented("long added token", content);
      if (Option(entry, "single_word", false)) {
        return NotImplemented("added token's option", "single_word");
      }
      const auto known = vocabulary_.find(content);
      ASSIGN_OR_RETURN(const int32_t id,
                       UseId(known == vocabulary_.end() ? next_id++ : known->second));
      const AddedTokens::Token token = {id, Option(entry, "lstrip", false),
                                        Option(entry, "rstrip", false)};
      if (entry.at("normalized")) {
        pipeline_.added_when_normal.Add(pipeline_.Normalize(content), token);
      } else {
        pipeline_.added_as_typed.Add(content, token);
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadWordPiece(const Json& model) {
    // As an integer, a huge number would wrap around and make every word unknown.
    const double stated = model.at("max_input_chars_per_word");
    if (stated < 0 || stated > kLongestWord) {
      return BadInput("The option max_input_chars_per_word must be at most ", kLongestWord,
                      ", and not negative.");
    }
    const auto longest_word = static_cast<int64_t>(stated);
    ASSIGN_OR_RETURN(const int32_t unknown, IdOf(TextOf(model.at("unk_token")), vocabulary_));
    pipeline_.encode_word =
        MakeWordPiece(std::move(vocabulary_),
                      {unknown, TextOf(model.at("continuing_subword_prefix")), longest_word});
    return absl::OkStatus();
  }

  absl::Status ReadBpe(const Json& model) {
    for (const char* option :
         {"dropout", "continuing_subword_prefix", "fuse_unk", "byte_fallback"}) {
      if (!Has(model, option)) continue;
      const Json& value = model[option];
      const Json unset = {false, 0, ""};
      if (std::find(unset.begin(), unset.end(), value) == unset.end()) {
        return NotImplemented("BPE option", option);
      }
    }
    BpeOptions options = {
        .end_of_word_suffix = Option<std::string>(model, "end_of_word_suffix", ""),
        .whole_words_first = Option(model, "ignore_merges", false)};
    if (std::ssize(options.end_of_word_suffix) > kLongestWord) {
      return NotImplemented("long suffix", options.end_of_word_suffix);
    }
    if (Has(model, "unk_token")) {
      ASSIGN_OR_RETURN(options.unknown, IdOf(TextOf(model["unk_token"]), vocabulary_));
    }
    std::vector<Merge> merges;
    for (const Json& merge : ListOf(model.at("merges"))) {
      if (merge.is_array()) {
        merges.emplace_back(TextOf(merge.at(0)), TextOf(merge.at(1)));
      } else if (const std::string_view pair = TextOf(merge); !pair.starts_with("#version")) {
        const size_t space = pair.find(' ');
        if (space == pair.npos) return BadInput("The merge ", Quoted(pair), " is not two tokens.");
        merges.emplace_back(pair.substr(0, space), pair.substr(space + 1));
      }
    }
    ASSIGN_OR_RETURN(pipeline_.encode_word, MakeBpe(std::move(vocabulary_), merges, options));
    return absl::OkStatus();
  }

  Pipeline& pipeline_;
  Vocabulary vocabulary_;
  int steps_ = 0;
  bool has_bytes_ = false;
  bool has_frame_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tokenizer>> Tokenizer::Parse(std::string_view json) {
  const Json file = ParseJson(json);
  if (!file.is_object()) return BadInput("tokenizer.json is not a JSON object. Is it truncated?");
  auto pipeline = std::make_unique<Pipeline>();
  try {
    RETURN_IF_ERROR(Within("tokenizer.json", Reader(*pipeline).Read(file)));
  } catch (const Json::exception& error) {
    return BadInput("tokenizer.json is not as the tokenizers library writes it: ",
                    Quoted(error.what()), ". Save the tokenizer again.");
  }
  return pipeline;
}

}  // namespace likeness::embedding
