// Text from a model, made safe to show.
#pragma once

#include <string>
#include <string_view>

namespace clew {

/// Writes whatever could steer a terminal as an escape, such as `\x1b`: control and formatting characters, and bytes
/// that are not UTF-8. Line ends stay, and so does text that has been through here before.
std::string printable(std::string_view text);

}  // namespace clew
