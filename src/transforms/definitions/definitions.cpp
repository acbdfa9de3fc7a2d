#include "transforms/definitions/definitions.h"

#include "ir/splice.h"
#include "ops/expand.h"

namespace clew::transforms {
namespace {

Terms cast_like(const Step& s) {
  return {op("Cast", {s[0]}, joined(s.node.attributes, {{"to", static_cast<int64_t>(s[1].dtype())}}))};
}

Terms map_sequences(const Step& s) {
  const ir::Graph& body = s.node.region("body");
  Terms empty;
  for (const Term output : body.outputs)
    empty.push_back(op("SequenceEmpty", {}, {{"dtype", static_cast<int64_t>(output.dtype())}}));
  return repeat(op("SequenceLength", {s[0]}), empty, [&](Term trip, Terms sequences) {
    Terms items = s.inputs();
    for (Term& input : items) input = input.is_sequence() ? op("SequenceAt", {input, trip}) : input;
    const ir::Values results = ir::splice(body, current_graph(), values_of(items));
    for (size_t i = 0; i < results.size(); ++i) sequences[i] = op("SequenceInsert", {sequences[i], results[i]});
    return sequences;
  });
}

Terms depth_to_space(const Step& s) {
  const Terms x = shape(s[0]);
  const Term block = size(s.integer("blocksize")), depth = x[1] / (block * block);
  const Term cells = s.text("mode") == "DCR"
                         ? permute(reshape(s[0], {x[0], block, block, depth, x[2], x[3]}), {0, 3, 4, 1, 5, 2})
                         : permute(reshape(s[0], {x[0], depth, block, block, x[2], x[3]}), {0, 1, 4, 2, 5, 3});
  return {reshape(cells, {x[0], depth, x[2] * block, x[3] * block})};
}

Terms space_to_depth(const Step& s) {
  const Terms x = shape(s[0]);
  const Term block = size(s.integer("blocksize")), rows = x[2] / block, columns = x[3] / block;
  const Term cells = permute(reshape(s[0], {x[0], x[1], rows, block, columns, block}), {0, 3, 5, 1, 2, 4});
  return {reshape(cells, {x[0], x[1] * block * block, rows, columns})};
}

Terms affine_grid(const Step& s) {
  const Term theta = s[0];
  const Terms image = part(sizes_listed(s[1]), 2);
  const int64_t rank = std::ssize(image);
  const auto column = [&](int64_t i) { return unsqueeze(item(theta, i, 2), range(1, 1 + rank)); };
  Term grid = column(rank);
  for (const int64_t i : range(0, rank)) {
    const Term count = cast(image[rank - 1 - i], theta.dtype());
    const Term step = cast(iota(image[rank - 1 - i], i + 1), theta.dtype());
    grid = grid + column(i) * ((s.flag("align_corners") ? 2 * step / max(count - 1, 1) : (2 * step + 1) / count) - 1);
  }
  return {grid};
}

Terms short_time_fourier(const Step& s) {
  const Term x = with_trailing(s[0], 3), step = reshape(cast(s[1], DType::int64), sizes({1}));
  const Term length = s[3] ? reshape(cast(s[3], DType::int64), sizes({1})) : s[2] ? size(s[2], 0) : size(x, 1);
  const Term frames = gather(x, iota((size(x, 1) - length) / step + 1, 1) * step + iota(length), 1);
  const Term spectra = op("DFT", {s[2] ? frames * unsqueeze(s[2], {1}) : frames});
  return {s.flag("onesided") ? slice(spectra, 2, 0, length / 2 + 1) : spectra};
}

Definition biased_gelu(const char* approximation) {
  return [=](const Step& s) { return Terms{op("Gelu", {s[0] + s[1]}, {{"approximate", approximation}})}; };
}

Rows<Definition> other_definitions() {
  return {
      {"CastLike", cast_like},
      {"SequenceMap", map_sequences},
      {"DepthToSpace", depth_to_space},
      {"SpaceToDepth", space_to_depth},
      {"AffineGrid", affine_grid},
      {"STFT", short_time_fourier},
      {"com.microsoft.Gelu com.microsoft.BiasGelu", biased_gelu("none")},
      {"com.microsoft.FastGelu", biased_gelu("tanh")},
      {"com.microsoft.QuickGelu", [](const Step& s) { return Terms{s[0] * sigmoid(s[0] * s.real("alpha"))}; }},
  };
}

}  // namespace

Terms write_definition(ir::Node& node) {
  static const Table<Definition> table{algebra_definitions(), norm_definitions(), recurrent_definitions(),
                                       other_definitions()};
  if (const Definition* definition = table.find(node)) return (*definition)({node});
  const std::unique_ptr<ir::Graph> body = node.version == 0 ? ops::expand(node) : nullptr;
  if (!body) return {};
  const ir::Values present = spliced(*body, ir::operands_of(node));
  Terms results;
  auto next = present.begin();
  for (const ir::Value* output : node.outputs) results.emplace_back(output ? *next++ : nullptr);
  return results;
}

}  // namespace clew::transforms
