// Finds the shapes of a call's inputs from the lengths of the host's spans, without allocating.
#pragma once

#include "clew/host_span.h"
#include "ir/graph.h"

namespace clew::native {

class SpanShapes {
 public:
  /// The inputs have ranks.
  explicit SpanShapes(std::span<ir::Value* const> inputs);

  /// A span with no shape of its own may have one open size that no other span tells. Throws if one does not fit.
  void find(std::span<const detail::HostSpan> spans);
  const int64_t* operator[](size_t input) const { return inputs_[input].shape.data(); }

 private:
  struct OpenSize {
    size_t axis, name;
  };
  struct Input {
    std::string name;
    Type type;
    std::vector<int64_t> shape;
    std::vector<OpenSize> open;
    int64_t fixed_elements = 1;
    bool is_found = false;
  };

  void take_shape(Input& input, const detail::HostSpan& span);
  bool try_deduce(Input& input, const detail::HostSpan& span);

  std::vector<Input> inputs_;
  /// By the number of a name: its value in this call, or -1.
  std::vector<int64_t> sizes_;
};

}  // namespace clew::native
