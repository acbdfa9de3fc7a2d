#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/text.h"

namespace chat {
namespace {

/// A regular expression that matches at any position of any text, and so cuts it into pieces.
class Splitter {
 public:
  explicit Splitter(const char* pattern) {
    int error = 0;
    size_t offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern), PCRE2_ZERO_TERMINATED,
                              PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &offset, nullptr));
  }

  std::vector<std::string_view> operator()(std::string_view text) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                    pcre2_match_data_free);
    std::vector<std::string_view> pieces;
    for (size_t start = 0; start < text.size(); start += pieces.back().size()) {
      // The first match checks all of the text.
      if (pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                      start > 0 ? PCRE2_NO_UTF_CHECK : 0, match.get(), nullptr) < 0) {
        throw std::runtime_error("the text is not valid UTF-8");
      }
      pieces.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
    }
    return pieces;
  }

 private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
};

/// The file writes a printable byte as that character of Latin-1, and the others as the characters from U+0100 on.
std::string unescape(std::string_view text) {
  static const std::string unprintable = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= ' ' || (byte >= 0x7f && byte <= 0xa0) || byte == 0xad) bytes += static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned code = static_cast<uint8_t>(text[i]);
    if (code >= 0x80) code = (code & 0x1f) << 6 | (text.at(++i) & 0x3f);
    bytes += code < 256 ? static_cast<char>(code) : unprintable.at(code - 256);
  }
  return bytes;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& path) {
  const nlohmann::json file = nlohmann::json::parse(example::read_text(path));
  const nlohmann::json& model = file.at("model");
  bytes_.resize(model.at("vocab").size());
  for (const auto& [name, id] : model.at("vocab").items()) ids_.emplace(bytes_.at(id) = unescape(name), id);
  for (const nlohmann::json& entry : model.at("merges")) {
    const auto pair = entry.get<std::string_view>();
    const std::string left = unescape(pair.substr(0, pair.find(' '))),
                      right = unescape(pair.substr(pair.find(' ') + 1));
    merges_.emplace(std::pair(ids_.at(left), ids_.at(right)), Merge{merges_.size(), ids_.at(left + right)});
  }
}

void Tokenizer::encode(std::string_view text, Tokens& tokens) const {
  static const Splitter around_digits(R"(\p{N}|\P{N}+)");
  static const Splitter into_words(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
  for (const std::string_view piece : around_digits(text)) {
    for (const std::string_view word : into_words(piece)) encode_word(word, tokens);
  }
}

void Tokenizer::encode_word(std::string_view word, Tokens& tokens) const {
  Tokens parts;
  for (const char byte : word) {
    // A few control characters have no token, and the model was trained without them.
    if (const auto id = ids_.find({byte}); id != ids_.end()) parts.push_back(id->second);
  }
  while (parts.size() > 1) {
    const Merge* best = nullptr;
    auto place = parts.end();
    for (auto left = parts.begin(); left + 1 != parts.end(); ++left) {
      const auto merge = merges_.find({left[0], left[1]});
      if (merge != merges_.end() && (!best || merge->second.rank < best->rank)) best = &merge->second, place = left;
    }
    if (!best) break;
    *parts.erase(place) = best->result;
  }
  tokens.insert(tokens.end(), parts.begin(), parts.end());
}

}  // namespace chat
