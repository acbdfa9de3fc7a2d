// Which pages of a mapped file count as this process's memory.
#pragma once

#include <string_view>

namespace clew::os {

/// Takes the pages out of the process's memory, to which they come back if they are read again. Only for a file that is
/// mapped and never written to.
void drop_pages(std::string_view mapped);
/// Reads from each page, so that later reads need not wait for the system.
void touch_pages(std::string_view memory);

}  // namespace clew::os
