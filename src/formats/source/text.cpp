#include "formats/source/text.h"

#include <algorithm>
#include <ranges>

#include "formats/cpp_text.h"

namespace clew::formats::source {
namespace {

constexpr size_t longest_identifier = 48, longest_line = 120;

/// Where to break a line: after its last comma that fits and is not in a string, or else its first such comma.
size_t break_in(std::string_view line, size_t room) {
  size_t best = line.size();
  bool is_in_string = false;
  for (size_t i = 0; i < line.size() && (i < room || best == line.size()); ++i) {
    if (line[i] == '\\') {
      ++i;
    } else if (line[i] == '"') {
      is_in_string = !is_in_string;
    } else if (!is_in_string && line.substr(i, 2) == ", ") {
      best = i + 1;
    }
  }
  return best;
}

template <class Visit>
void for_each_line(std::string_view lines, const Visit& visit) {
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  for (const auto line : std::views::split(lines, '\n')) visit(std::string_view(line.begin(), line.end()));
}

}  // namespace

std::string identifier_for(std::string_view name) {
  // PyTorch ends most names so.
  if (constexpr std::string_view suffix = "_output_0"; name.ends_with(suffix)) name.remove_suffix(suffix.size());
  if (name.size() > longest_identifier) {
    name = name.substr(name.size() - longest_identifier);
    if (const size_t word = name.find_first_of("/._"); word < longest_identifier / 2) name.remove_prefix(word);
  }
  std::string lower(name);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return cpp_identifier(lower);
}

Identifiers::Identifiers() {
  for (const char* taken : {"call_operator", "clew", "file", "forward", "from_bytes", "lifted", "named", "none", "op",
                            "results", "std", "trace", "trace_model", "traced", "weights"}) {
    names_.claim(taken);
  }
  for (int number = 1; number <= static_cast<int>(DType::int2); ++number) {
    names_.claim(cpp_type(static_cast<DType>(number)));
  }
}

std::string Identifiers::claim(std::string_view name, std::string_view otherwise) {
  std::string identifier = identifier_for(name);
  if (identifier.find_first_not_of("v0123456789_") == std::string::npos) identifier = identifier_for(otherwise);
  // With a number after it, a last underscore would make a name that C++ reserves.
  const std::string claimed = names_.claim(identifier);
  return claimed.find("__") == std::string::npos ? claimed : claim(claimed, otherwise);
}

std::string indented(std::string_view lines) {
  std::string text;
  for_each_line(lines, [&](std::string_view line) { text.append("  ").append(line) += '\n'; });
  return text;
}

std::string wrapped(std::string_view lines) {
  std::string text;
  for_each_line(lines, [&](std::string_view line) {
    // What follows a break starts with a space of its own.
    const std::string continuation =
        '\n' + std::string(std::min(line.find_first_not_of(' '), longest_line / 2) + 3, ' ');
    for (size_t room = longest_line; line.size() > room; room = longest_line + 1 - continuation.size()) {
      const size_t end = break_in(line, room);
      if (end == line.size()) break;
      text.append(line.substr(0, end)) += continuation;
      line.remove_prefix(end);
    }
    text.append(line) += '\n';
  });
  return text;
}

}  // namespace clew::formats::source
