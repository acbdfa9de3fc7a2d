#include "clew/tree.h"

#include "frontend/location.h"

namespace clew::detail {

Path Path::operator/(std::string_view member) const { return {text + (text.empty() ? "" : ".") + std::string(member)}; }

Path Path::operator/(size_t position) const { return *this / std::to_string(position); }

void require_count(size_t given, size_t wanted, const char* what, Location where) {
  if (given != wanted) frontend::fail_at(where, "there are {} {}, but the C++ type holds {}", given, what, wanted);
}

}  // namespace clew::detail
