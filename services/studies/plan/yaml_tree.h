// YAML as a plain tree whose nodes know their lines.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors/status.h"

namespace likeness::studies {

struct Node {
  enum Kind { kEmpty, kText, kList, kMapping };

  // The entry of a mapping with this key, or null.
  const Node* Find(std::string_view wanted) const;

  Kind kind = kEmpty;
  int line = 1;     // For an entry of a mapping, its key's.
  std::string key;  // Of an entry of a mapping: distinct, and not empty.
  std::string text;
  std::vector<Node> children;
};

// Reads one document, with aliases and merge keys (<<) expanded. Refuses a text that is too long,
// too deep, or too large once expanded. Errors start as those of BadNode do.
absl::StatusOr<Node> ParseYaml(std::string_view text);

// An error that starts with "line N: ".
template <typename... Pieces>
absl::Status BadNode(const Node& node, const Pieces&... pieces) {
  return BadInput("line ", node.line, ": ", pieces...);
}

// Fails unless the node is of this kind. `example` shows how to write it.
absl::Status Expect(const Node& node, Node::Kind kind, std::string_view example);

// The error for an entry whose key is none of `choices`. `owner` is such as "a study".
absl::Status UnknownKey(const Node& entry, std::string_view owner,
                        std::span<const std::string> choices);

// A list's items, or else the node alone.
std::span<const Node> ItemsOf(const Node& node);

}  // namespace likeness::studies
