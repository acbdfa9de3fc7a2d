#include "native/runtime/parallel.h"

#include <omp.h>

#include <algorithm>
#include <array>

namespace clew::native {
namespace {

/// The outermost loop that divides about evenly, or else the longest.
int64_t loop_to_split(const int64_t* counts, int64_t loops, int64_t workers) {
  const auto* even =
      std::find_if(counts, counts + loops, [&](int64_t n) { return n % workers == 0 || n >= 8 * workers; });
  return (even != counts + loops ? even : std::max_element(counts, counts + loops)) - counts;
}

}  // namespace

void run_in_parallel(clew_context* context, clew_kernel kernel, const void* arguments, const int64_t* counts,
                     int64_t loops) {
  const int64_t split = loop_to_split(counts, loops, context->workers);
  const int64_t parts = std::min(context->workers, counts[split]);
  // The team keeps its size, as OpenMP ends the threads that a smaller one leaves out.
#pragma omp parallel for num_threads(context->workers) schedule(static, 1) if (parts > 1)
  for (int64_t part = 0; part < parts; ++part) {
    std::array<int64_t, size_t{2} * CLEW_MAX_RANGES> ranges{};
    for (int64_t loop = 0; loop < loops; ++loop) ranges[2 * loop + 1] = counts[loop];
    ranges[2 * split] = counts[split] * part / parts;
    ranges[2 * split + 1] = counts[split] * (part + 1) / parts;
    kernel(arguments, ranges.data(), part);
  }
}

int available_cores() { return omp_get_num_procs(); }

}  // namespace clew::native
