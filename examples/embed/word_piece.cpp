#include "word_piece.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>
#include <utility>

#include "support/text.h"

namespace embed {
namespace {

/// With each accent apart from its letter.
std::vector<int32_t> decomposed(const std::string& text) {
  const auto fill = [&](std::vector<int32_t>& characters) {
    const auto count = utf8proc_decompose(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text),
                                          characters.data(), std::ssize(characters), UTF8PROC_DECOMPOSE);
    if (count < 0) throw std::runtime_error("a sentence is not UTF-8");
    characters.resize(count);
  };
  // The first call only counts.
  std::vector<int32_t> characters;
  fill(characters);
  fill(characters);
  return characters;
}

bool is_among(int32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(character);
  return first <= category && category <= last;
}

bool is_space(int32_t character) {
  return character == '\t' || character == '\n' || character == '\r' ||
         is_among(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

/// Accents, control characters and the replacement character.
bool is_dropped(int32_t character) {
  return utf8proc_category(character) == UTF8PROC_CATEGORY_MN || character == 0xFFFD ||
         is_among(character, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

/// Punctuation and Chinese characters are words by themselves.
bool stands_alone(int32_t character) {
  constexpr std::array<std::pair<int32_t, int32_t>, 7> ideographs{{{0x3400, 0x4DBF},
                                                                   {0x4E00, 0x9FFF},
                                                                   {0xF900, 0xFAFF},
                                                                   {0x20000, 0x2A6DF},
                                                                   {0x2A700, 0x2B81F},
                                                                   {0x2B820, 0x2CEAF},
                                                                   {0x2F800, 0x2FA1F}}};
  if (character < 128) return std::ispunct(character) != 0;
  return is_among(character, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) ||
         std::ranges::any_of(ideographs,
                             [&](auto range) { return range.first <= character && character <= range.second; });
}

/// In lower case and without accents.
std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words;
  bool in_word = false;
  for (const int32_t character : decomposed(text)) {
    if (is_space(character)) {
      in_word = false;
    } else if (!is_dropped(character)) {
      const bool alone = stands_alone(character);
      if (alone || !in_word) words.emplace_back();
      in_word = !alone;
      std::array<uint8_t, 4> bytes{};
      words.back().append(bytes.begin(),
                          bytes.begin() + utf8proc_encode_char(utf8proc_tolower(character), bytes.data()));
    }
  }
  return words;
}

}  // namespace

WordPiece::WordPiece(const std::string& path) {
  int64_t id = 0;
  for (const std::string& piece : example::lines_of(example::read_text(path))) ids_[piece] = id++;
  for (const char* special : {"[CLS]", "[SEP]", "[UNK]"}) {
    if (!ids_.contains(special)) throw std::runtime_error(path + ": the vocabulary lacks " + special);
  }
}

std::vector<int64_t> WordPiece::encode(const std::string& text, size_t limit) const {
  std::vector<int64_t> tokens{ids_.at("[CLS]")};
  for (const std::string& word : words_of(text)) std::ranges::copy(pieces_of(word), std::back_inserter(tokens));
  tokens.resize(std::min(tokens.size(), limit - 1));
  tokens.push_back(ids_.at("[SEP]"));
  return tokens;
}

/// Takes the longest piece each time. A word that cannot be spelled, or has over 100 characters, is unknown as a whole.
std::vector<int64_t> WordPiece::pieces_of(const std::string& word) const {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  if (std::ranges::count_if(word, starts_character) > 100) return {ids_.at("[UNK]")};
  std::vector<int64_t> pieces;
  for (size_t start = 0, end = word.size(); start < word.size();) {
    if (end == start) return {ids_.at("[UNK]")};
    const auto found = ids_.find((start == 0 ? "" : "##") + word.substr(start, end - start));
    if (found == ids_.end()) {
      --end;
    } else {
      pieces.push_back(found->second);
      start = std::exchange(end, word.size());
    }
  }
  return pieces;
}

}  // namespace embed
