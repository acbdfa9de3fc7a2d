// What an input or one of its sizes is for, as its name and its readers suggest.
#pragma once

#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace clew::cli {

/// Whether the name holds one of the words, which are in lower case and have spaces between them.
bool mentions(std::string_view name, std::string_view words);

/// Whether the input is what a decoder kept of earlier tokens.
bool is_cache(const ir::Value& input);
bool is_batch(const ir::Value& input, size_t axis);

struct Reader {
  const ir::Node* node;
  size_t position;
};
/// The nodes that read an input, itself or through any number of the operators named in `through`.
std::vector<Reader> readers_of(const ir::Value& input, const std::vector<std::string_view>& through);

}  // namespace clew::cli
