#include "native/runtime/parallel.h"

#include <omp.h>

#include "native/runtime/policy.h"

namespace clew::native {

void run_in_parallel(clew_context* context, clew_kernel kernel, const void* arguments, const int64_t* counts,
                     int64_t loops) {
  const clew_job job = clew_share(kernel, arguments, counts, loops, context->workers);
  // The team keeps its size, as OpenMP ends the threads that a smaller one leaves out.
#pragma omp parallel for num_threads(context->workers) schedule(static, 1) if (job.parts > 1)
  for (int64_t part = 0; part < job.parts; ++part) clew_run_part(&job, part);
}

int available_cores() { return omp_get_num_procs(); }

}  // namespace clew::native
