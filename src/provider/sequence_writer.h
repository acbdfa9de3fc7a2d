// Fills a kernel's output that is a sequence of tensors.
#pragma once

#include "clew/array.h"
#include "provider/host.h"

namespace clew::provider {

/// The C API cannot add to a sequence, but it can call one of the host's kernels, which can. Only a custom operator may
/// ask for such a kernel, so this is one, in a session of its own that never runs.
class SequenceWriter : OrtCustomOp {
 public:
  explicit SequenceWriter(const Host& host);
  SequenceWriter(const SequenceWriter&) = delete;
  SequenceWriter& operator=(const SequenceWriter&) = delete;

  /// May be called from many threads at once.
  void write(const Datum& sequence, const OrtKernelContext* context, OrtValue* output) const;

 private:
  void open_session();

  const Host& host_;
  ort::Owned<OrtEnv> environment_;
  ort::Owned<OrtCustomOpDomain> domain_;
  ort::Owned<OrtSession> session_;
  /// SequenceErase, which passes on all items but the last.
  mutable ort::Owned<OrtOp> erase_;
};

}  // namespace clew::provider
