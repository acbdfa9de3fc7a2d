// SmolLM2's tokenizer: byte-pair encoding of bytes, within words that GPT-2's pattern finds, and one digit at a time.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace chat {

using Tokens = std::vector<int64_t>;

class Tokenizer {
 public:
  /// From a `tokenizer.json`.
  explicit Tokenizer(const std::string& path);

  /// Appends the tokens of UTF-8 text. All of it is text, even the name of a special token.
  void encode(std::string_view text, Tokens& tokens) const;
  /// A special token, by its name.
  int64_t special(const std::string& name) const { return ids_.at(name); }
  /// They may be only part of a character.
  const std::string& bytes_of(int64_t token) const { return bytes_.at(token); }

 private:
  struct Merge {
    size_t rank;
    int64_t result;
  };
  void encode_word(std::string_view word, Tokens& tokens) const;

  std::vector<std::string> bytes_;
  std::unordered_map<std::string, int64_t> ids_;
  std::map<std::pair<int64_t, int64_t>, Merge> merges_;
};

}  // namespace chat
