// Turns a group of nests into a kernel.
#pragma once

#include "native/schedule/grouping.h"

namespace clew::native {

/// Appends the kernel to `out`, with the reservations of memory and the packing that it needs first.
/// `reserved` holds the stages that have memory already.
void emit_group(const Group& group, const ReaderCounts& readers, std::set<const Stage*>& reserved, Program& program,
                Block& out);

}  // namespace clew::native
