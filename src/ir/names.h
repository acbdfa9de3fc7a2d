// Turning name hints, which may be empty or repeated, into distinct names.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string>
#include <string_view>

namespace clew::ir {

class Names {
 public:
  /// `hint` itself if it is free, and otherwise `hint` with a number.
  std::string claim(std::string hint) {
    const auto [entry, is_free] = last_suffix_.try_emplace(hint, 0);
    if (is_free) return hint;
    int suffix = entry->second;
    std::string name;
    while (name.empty() || !last_suffix_.try_emplace(name, 0).second) name = hint + '_' + std::to_string(++suffix);
    last_suffix_[hint] = suffix;
    return name;
  }

 private:
  boost::unordered_flat_map<std::string, int> last_suffix_;
};

}  // namespace clew::ir
