#include "services/studies/plan/yaml_tree.h"

#include <utf8_validity.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/errors/wording.h"

namespace likeness::studies {
namespace {

constexpr size_t kMostBytes = 256'000;
constexpr size_t kMostDepth = 40;
constexpr size_t kMostExpandedBytes = 16'000'000;
constexpr std::string_view kMergeKey = "<<";

// Builds the tree from the parser's events. YAML::Load would keep a repeated key, and let an alias
// contain itself. The only way to stop the parser is to throw.
class TreeBuilder : public YAML::EventHandler {
 public:
  Node TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (started_) Refuse(mark, "the study has ended before this line. Is there a stray --- or ,?");
    started_ = true;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add(NewNode(Node::kEmpty, mark, ""), mark, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (!utf8_range::IsStructurallyValid(value)) Refuse(mark, Quoted(value), " is not UTF-8.");
    Node node = NewNode(Node::kText, mark, tag);
    node.text = value;
    Spend(value.size(), mark);
    Add(std::move(node), mark, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) Refuse(mark, "this alias stands inside its own anchor.");
    SpendOnCopy(found->second, open_.size(), mark);
    Add(found->second, mark, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({NewNode(Node::kList, mark, tag), mark, anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open_.push_back({NewNode(Node::kMapping, mark, tag), mark, anchor});
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Collection {
    Node node;
    YAML::Mark mark;
    YAML::anchor_t anchor;
    std::optional<Node> key;  // Awaits its value.
    std::set<std::string> keys;
    Node merged;
  };

  template <typename... Pieces>
  [[noreturn]] static void Refuse(const YAML::Mark& mark, const Pieces&... pieces) {
    throw BadNode({.line = mark.line + 1}, pieces...);
  }

  void Spend(size_t bytes, const YAML::Mark& mark) {
    spent_ += bytes;
    if (spent_ > kMostExpandedBytes) {
      Refuse(mark, "with its aliases written out, the study is too large. Split it up.");
    }
  }

  void SpendOnNode(size_t depth, const YAML::Mark& mark) {
    if (depth > kMostDepth) {
      Refuse(mark, "this is nested more than ", kMostDepth, " deep. Give inner steps names.");
    }
    Spend(sizeof(Node), mark);
  }

  void SpendOnCopy(const Node& node, size_t depth, const YAML::Mark& mark) {
    SpendOnNode(depth, mark);
    Spend(node.key.size() + node.text.size(), mark);
    for (const Node& child : node.children) SpendOnCopy(child, depth + 1, mark);
  }

  Node NewNode(Node::Kind kind, const YAML::Mark& mark, const std::string& tag) {
    if (tag.size() > 1) Refuse(mark, "a study has no tags, such as ", Quoted(tag), ". Quote it.");
    SpendOnNode(open_.size(), mark);
    return {.kind = kind, .line = mark.line + 1};
  }

  void Close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    for (const Node& mapping : ItemsOf(closed.merged)) {
      for (const Node& entry : mapping.children) {
        if (closed.keys.insert(entry.key).second) closed.node.children.push_back(entry);
      }
    }
    Add(std::move(closed.node), closed.mark, closed.anchor);
  }

  void Add(Node node, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      SpendOnCopy(node, open_.size(), mark);
      anchored_[anchor] = node;
    }
    node.line = mark.line + 1;
    if (open_.empty()) {
      root_ = std::move(node);
    } else if (open_.back().node.kind == Node::kList) {
      open_.back().node.children.push_back(std::move(node));
    } else {
      AddToMapping(open_.back(), std::move(node), mark);
    }
  }

  static void AddToMapping(Collection& mapping, Node node, const YAML::Mark& mark) {
    if (!mapping.key) {
      if (node.text.empty()) Refuse(mark, "a key must be a word or a quoted text.");
      if (!mapping.keys.insert(node.text).second) {
        Refuse(mark, "the key ", Quoted(node.text), " occurs twice. Rename or remove one.");
      }
      mapping.key = std::move(node);
      return;
    }
    node.key = std::move(mapping.key->text);
    node.line = mapping.key->line;
    mapping.key.reset();
    if (node.key != kMergeKey) return mapping.node.children.push_back(std::move(node));
    for (const Node& item : ItemsOf(node)) {
      if (item.kind != Node::kMapping) Refuse(mark, "<< takes a mapping, as in <<: *defaults");
    }
    mapping.merged = std::move(node);
  }

  bool started_ = false;
  size_t spent_ = 0;
  Node root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Node> anchored_;
};

}  // namespace

const Node* Node::Find(std::string_view wanted) const {
  const auto found = std::ranges::find(children, wanted, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

absl::StatusOr<Node> ParseYaml(std::string_view text) {
  if (text.size() > kMostBytes) {
    return BadNode({}, "a study may have at most ", HumanBytes(kMostBytes), ", and this has ",
                   HumanBytes(text.size()), ". Keep data in files of their own.");
  }
  // The parser would take some of these for the end of the text.
  const auto control = std::ranges::find_if(
      text, [](char byte) { return absl::ascii_iscntrl(byte) && !absl::ascii_isspace(byte); });
  if (control != text.end()) {
    return BadNode({.line = 1 + static_cast<int>(std::count(text.begin(), control, '\n'))},
                   "remove the control character ", Quoted({control, 1}), ".");
  }
  TreeBuilder builder;
  try {
    std::istringstream stream{std::string(text)};
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const absl::Status& refusal) {
    return refusal;
  } catch (const YAML::Exception& error) {
    return BadNode(
        {.line = std::max(1, error.mark.line + 1)}, "this is not YAML (",
        absl::CHexEscape(error.msg),
        "). Indent with spaces, close each bracket, and quote a text with \": \" in it.");
  }
  return builder.TakeRoot();
}

absl::Status Expect(const Node& node, Node::Kind kind, std::string_view example) {
  if (node.kind == kind && (kind != Node::kText || !node.text.empty())) return absl::OkStatus();
  constexpr std::string_view kNames[] = {"nothing", "one value", "a list", "a mapping"};
  return BadNode(node, node.key.empty() ? "this" : Quoted(node.key), " takes ", kNames[kind],
                 example.empty() ? "" : ", as in ", example, ", but has ",
                 kNames[node.kind == kind ? Node::kEmpty : node.kind], ".");
}

absl::Status UnknownKey(const Node& entry, std::string_view owner,
                        std::span<const std::string> choices) {
  return BadNode(entry, Quoted(entry.key), " is not a key of ", owner, ".",
                 DidYouMean(entry.key, choices), " The keys are ",
                 QuotedList(choices, choices.size()), ".");
}

std::span<const Node> ItemsOf(const Node& node) {
  return node.kind == Node::kList ? std::span(node.children) : std::span(&node, 1);
}

}  // namespace likeness::studies
