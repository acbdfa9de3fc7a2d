// A group of the host's nodes, compiled, as the kernel of the one node that replaces them.
#pragma once

#include <memory>
#include <mutex>

#include "clew/options.h"
#include "ir/graph.h"
#include "ir/runnable.h"
#include "provider/sequence_writer.h"
#include "provider/thread_census.h"

namespace clew::provider {

class Kernel : public OrtNodeComputeInfo {
 public:
  /// Keeps nothing of the graph or the node.
  Kernel(const Host& host, const OrtGraph* group, const OrtNode* fused, const CompileOptions& options);

  std::string explain() const { return code_->explain(); }

 private:
  struct Input {
    /// Among those of the fused node.
    size_t position;
    Type type;
  };
  class Call;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final

  const ir::Runnable& code_for(std::span<const Datum> inputs) const;

  const Host& host_;
  CompileOptions options_;
  std::vector<Input> inputs_;
  std::vector<Type> outputs_;
  std::unique_ptr<SequenceWriter> sequences_;
  mutable ThreadCensus census_;
  std::shared_ptr<const ir::Runnable> code_;
  /// The host checks the sizes of a model's inputs only, and those that a file declares for inner values may be stale.
  /// A call that shows this has the model compiled again without them.
  mutable ir::Model model_;
  mutable std::once_flag is_compiled_without_shapes_;
  mutable std::shared_ptr<const ir::Runnable> code_without_shapes_;
};

}  // namespace clew::provider
