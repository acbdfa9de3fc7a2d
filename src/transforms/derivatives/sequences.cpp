// Derivatives of operators on sequences. That of a sequence is a sequence of the same shapes.
#include "transforms/derivatives/rules.h"

namespace clew::transforms {
namespace {

Term at(Term sequence, Term position) { return op("SequenceAt", {sequence, position}); }
Term length_of(Term sequence) { return op("SequenceLength", {sequence}); }

/// A position that may count from the end of so many items, as one that does not.
Term resolved(Term position, Term length) {
  position = scalar(cast(position, DType::int64));
  return where(position < 0, position + length, position);
}

void construct(const Pull& p) {
  for (size_t i = 0; i < p.node.inputs.size(); ++i) p.give(i, [&] { return at(p.g[0], scalar(size(i))); });
}

void read(const Pull& p) {
  p.to(0).updates.emplace_back([given = p[1], g = p.g[0]](Term total) {
    const Term position = resolved(given, length_of(total));
    return op("SequenceErase", {op("SequenceInsert", {total, at(total, position) + g, position}), position + 1});
  });
}

void insert(const Pull& p) {
  const Term last = length_of(p.g[0]) - 1, position = p[2] ? resolved(p[2], last) : last;
  p.give(1, [&] { return at(p.g[0], position); });
  p.give(0, [&] { return op("SequenceErase", {p.g[0], p[2] ? position : Term()}); });
}

void erase(const Pull& p) {
  const Term position = p[1] ? resolved(p[1], length_of(p[0])) : length_of(p[0]) - 1;
  p.to(0).add(op("SequenceInsert", {p.g[0], zeros_like(at(p[0], position)), p[1] ? position : Term()}));
}

void join(const Pull& p) {
  const int64_t axis = p.result().axis(p.integer("axis"));
  if (p.flag("new_axis")) return p.to(0).add(op("SplitToSequence", {p.g[0]}, {{"axis", axis}, {"keepdims", 0}}));
  const Term lengths = for_each_item({p[0]}, [&](const Terms& items) { return size(items[0], axis); });
  p.to(0).add(op("SplitToSequence", {p.g[0], op("ConcatFromSequence", {lengths}, {{"axis", 0}})}, {{"axis", axis}}));
}

void split(const Pull& p) {
  const bool drops_axis = !p[1] && !p.flag("keepdims");
  p.to(0).add(op("ConcatFromSequence", {p.g[0]}, {{"axis", p.axis()}, {"new_axis", int64_t{drops_axis}}}));
}

}  // namespace

Rows<Derivative> sequence_derivatives() {
  return {
      {"SequenceConstruct", linear(kAllInputs, construct)},
      {"SequenceAt", linear(kFirstInput, read)},
      {"SequenceInsert", linear(0b11, insert)},
      {"SequenceErase", linear(kFirstInput, erase)},
      {"ConcatFromSequence", linear(kFirstInput, join)},
      {"SplitToSequence", linear(kFirstInput, split)},
  };
}

}  // namespace clew::transforms
