// BERT's tokenizer for uncased models.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace embed {

class WordPiece {
 public:
  /// From `vocab.txt`, which has a piece a line.
  explicit WordPiece(const std::string& path);

  /// At most `limit` tokens, between [CLS] and [SEP]. All of the text is text, even if it spells such a token.
  std::vector<int64_t> encode(const std::string& text, size_t limit) const;

 private:
  std::vector<int64_t> pieces_of(const std::string& word) const;

  std::unordered_map<std::string, int64_t> ids_;
};

}  // namespace embed
