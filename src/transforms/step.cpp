#include "transforms/step.h"

#include "ops/infer.h"
#include "types/fail.h"

namespace clew::transforms {

Term Step::result(size_t i) const {
  if (!node.output(i)) {
    node.outputs.resize(std::max(node.outputs.size(), i + 1));
    node.outputs[i] = (*std::ranges::find_if(node.outputs, std::identity()))->owner->add_value();
    node.outputs[i]->producer = &node;
    ops::infer(node);
  }
  return node.outputs[i];
}

Integers Step::constants(size_t i, std::string_view what) const {
  if (!node.input(i)) return {};
  const Array array = known(node.inputs[i]);
  if (!array) fail("{} must be constant", what);
  Integers numbers;
  for (int64_t k = 0; k < array.size(); ++k) numbers.push_back(array.integer_at(k));
  return numbers;
}

Integers Step::axes(size_t i, int64_t otherwise) const {
  Integers listed = constants(i, "the axes");
  for (int64_t& axis : listed) axis = (*this)[0].axis(axis);
  return listed.empty() ? range(0, otherwise) : listed;
}

Integers Step::reduced_axes() const {
  Integers listed = axes(1, flag("noop_with_empty_axes") ? 0 : (*this)[0].rank());
  std::ranges::sort(listed);
  listed.erase(std::ranges::unique(listed).begin(), listed.end());
  return listed;
}

std::string qualified_name(const ir::Node& node) { return node.domain.empty() ? node.op : node.domain + '.' + node.op; }

void for_node(const ir::Node& node, std::string_view what, const std::function<void()>& work) {
  const Writing writing(node);
  try {
    work();
  } catch (const NodeFailure&) {
    throw;
  } catch (const Error& error) {
    throw NodeFailure(fmt::format("{} {}: {}", what, node.describe(), error.what()));
  }
}

}  // namespace clew::transforms
