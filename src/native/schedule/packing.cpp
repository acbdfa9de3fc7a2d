#include "native/schedule/packing.h"

#include <algorithm>
#include <cstring>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/rewrite.h"
#include "native/schedule/axes.h"

namespace clew::native {
namespace {

/// Weights larger than this do not stay in a core's own caches from call to call.
constexpr size_t kStreamedBytes = size_t{1} << 19;

/// Nor do those of a modest size, in a model that has many.
bool is_streamed(const Array& weights, const Program& program) {
  return weights.bytes() > (program.weight_bytes > 16 * kStreamedBytes ? kStreamedBytes / 32 : kStreamedBytes);
}

/// Panels as wide as the tile, in each of which the reduction's steps follow each other.
struct Panels {
  Exprs outer, steps;
  Expr axis;
  int64_t width;

  Exprs shape() const {
    Exprs sizes = extents_of(outer);
    sizes.push_back(ceil_div(axis->extent, width));
    std::ranges::copy(extents_of(steps), std::back_inserter(sizes));
    sizes.emplace_back(width);
    return sizes;
  }
  Expr position() const {
    Exprs indices = outer;
    indices.push_back(floor_div(axis, width));
    indices.insert(indices.end(), steps.begin(), steps.end());
    indices.push_back(floor_mod(axis, width));
    return dot(indices, dense_strides(shape()));
  }
};

/// One axis of a copy: how many elements it has, and how far apart they are in the source.
struct Walk {
  int64_t count, stride;
};

/// Fills rows of `width` elements, with zeros after the last column.
template <class Element>
void copy_rows(std::byte* to, const std::byte* from, Walk rows, Walk columns, int64_t width) {
  constexpr int64_t bytes = sizeof(Element);
  if (columns.count < width) std::memset(to, 0, rows.count * width * bytes);
  if (columns.stride == 1) {
    for (int64_t row = 0; row < rows.count; ++row)
      std::memcpy(to + row * width * bytes, from + row * rows.stride * bytes, columns.count * bytes);
    return;
  }
  // Columns that lie far apart compete for the same places in the cache, so each is read a few lines at a time.
  constexpr int64_t band = 64;
  for (int64_t first = 0; first < rows.count; first += band) {
    const int64_t end = std::min(first + band, rows.count);
    for (int64_t column = 0; column < columns.count; ++column) {
      for (int64_t row = first; row < end; ++row) {
        std::memcpy(to + (row * width + column) * bytes, from + (row * rows.stride + column * columns.stride) * bytes,
                    bytes);
      }
    }
  }
}

/// Empty unless the load walks its constant with fixed strides and sizes, and the copy is not much larger.
Array pack_constant(Expr operand, const Panels& panels) {
  const Expr position = operand->args[0];
  const Array& source = operand->buffer().constant;
  const auto is_on_axis = [](const Term& term) { return term.monomial->op == Op::axis; };
  std::vector<int64_t> shape, strides;
  for (const Expr size : panels.shape()) shape.push_back(size.integer().value_or(-1));
  if (!std::ranges::all_of(terms_of(position), is_on_axis) || !panels.axis->extent.integer() ||
      std::ranges::min(shape) < 0)
    return {};
  const int64_t extent = panels.axis->extent->value, stride = stride_of(position, panels.axis)->value;
  const size_t panel_dim = panels.outer.size();
  if (product_of(panels.shape())->value / (shape[panel_dim] * panels.width) * extent > 2 * source.size()) return {};
  for (const Expr axis : panels.outer) strides.push_back(stride_of(position, axis)->value);
  strides.push_back(stride * panels.width);
  for (const Expr axis : panels.steps) strides.push_back(stride_of(position, axis)->value);

  Array packed = Array::allocate(source.dtype(), shape);
  const int64_t bytes = bits_of(source.dtype()) / 8;
  const auto copy = bytes == 1   ? copy_rows<uint8_t>
                    : bytes == 2 ? copy_rows<uint16_t>
                    : bytes == 4 ? copy_rows<uint32_t>
                                 : copy_rows<uint64_t>;
  auto* to = static_cast<std::byte*>(packed.mutable_data());
  const Walk rows{shape[strides.size() - 1], strides.back()};
  std::vector<int64_t> at(strides.size() - 1);
  int64_t from = constant_term(position);
  for (const std::byte* end = to + packed.bytes(); to < end; to += rows.count * panels.width * bytes) {
    const Walk columns{std::min(panels.width, extent - at[panel_dim] * panels.width), stride};
    copy(to, static_cast<const std::byte*>(source.data()) + from * bytes, rows, columns, panels.width);
    for (size_t dim = at.size(); dim-- > 0;) {
      from += strides[dim];
      if (++at[dim] < shape[dim]) break;
      from -= strides[dim] * std::exchange(at[dim], 0);
    }
  }
  return packed;
}

/// Whether a copy at run time pays: the operand is read for many rows, and is scattered or has its steps far apart.
bool is_worth_copying(Expr operand, const Panels& panels, const FlatNest& nest, const Plan& plan) {
  if (!plan.row_axis || operand.uses(plan.row_axis)) return false;
  // A constant that is read many times over, as the scales of blocks are, would grow in the copy.
  const Array& constant = operand->buffer().constant;
  if (constant && estimate(product_of(extents_of({operand->axes.data(), operand->axes.size()}))) >
                      1.5 * static_cast<double>(constant.size()))
    return false;
  double rows = 1;
  for (const Expr axis : nest.axes) {
    if (!operand.uses(axis)) rows *= axis->extent.integer() ? estimate(axis->extent) : 128;
  }
  if (stride_of(operand->args[0], panels.axis) != Expr(1)) return rows > plan.rows;
  const Expr step = stride_of(operand->args[0], panels.steps.back());
  return rows >= 64 && step && estimate(step) > 2.0 * static_cast<double>(panels.width) - 1;
}

}  // namespace

std::vector<Packing> pack_operands(FlatNest& nest, Plan& plan, Program& program,
                                   const std::function<Expr(Buffer&, Expr size)>& place) {
  std::vector<Packing> packings;
  if (!plan.vector_axis) return packings;
  std::unordered_map<Expr, Expr> packed;
  for (const Expr reduction : collect(nest.exprs(), Op::reduce)) {
    for (const Expr operand : loads_in(reduction)) {
      if (!operand.uses(plan.vector_axis) || packed.contains(operand)) continue;
      Panels panels{.axis = plan.vector_axis, .width = plan.step(plan.vector_axis)};
      const auto is_used = [&](Expr axis) { return operand.uses(axis) && axis != plan.vector_axis; };
      std::ranges::copy_if(plan.order, std::back_inserter(panels.outer), is_used);
      std::ranges::copy_if(reduction->reduced_axes(), std::back_inserter(panels.steps), is_used);
      const bool is_all_in_nest = operand->axes.size() == panels.outer.size() + panels.steps.size() + 1;

      const bool is_constant = operand->buffer().kind == Buffer::Kind::constant && is_all_in_nest;
      const bool streams = !plan.row_axis && is_constant && is_streamed(operand->buffer().constant, program);
      // Memory serves a few streams faster than one.
      if (streams && loads_in(reduction).size() <= 2 && plan.vectors % 2 == 0) {
        panels.width /= plan.vectors % 4 == 0 ? 4 : 2;
      }
      if (Array array = is_constant ? pack_constant(operand, panels) : Array()) {
        Buffer& buffer = program.add_constant(std::move(array));
        packed.emplace(operand, load(buffer, panels.position()));
        if (plan.is_by_panels || streams) {
          plan.streamed.emplace_back(&buffer, product_of(extents_of(panels.steps))->value * panels.width);
        }
      } else if (is_worth_copying(operand, panels, nest, plan)) {
        Buffer& buffer = program.add_buffer(operand->type);
        const Expr size = product_of(panels.shape()), position = place(buffer, size) + panels.position();
        Exprs axes = panels.outer;
        axes.insert(axes.end(), panels.steps.begin(), panels.steps.end());
        // A scattered operand is read down its steps, so that each cache line is used up while it is at hand.
        const bool is_contiguous = stride_of(operand->args[0], panels.axis) == Expr(1);
        axes.insert(is_contiguous ? axes.end() : axes.begin() + std::ssize(panels.outer), plan.vector_axis);
        Packing& packing = packings.emplace_back(
            FlatNest{axes, {{&buffer, position, operand}}},
            Plan{.lanes = plan.lanes, .vector_axis = plan.vector_axis, .order = axes}, &buffer, size);
        tile_for_transposing(packing.plan, packing.copy);
        packed.emplace(operand, load(buffer, position));
      }
    }
  }
  Rewriter replace([&](Expr e, Rewriter& /*self*/) {
    const auto found = packed.find(e);
    return found != packed.end() ? found->second : e->has_reads ? Expr() : e;
  });
  nest.rewrite([&](Expr e) { return replace(e); });
  merge_reduced_axes(nest);
  return packings;
}

}  // namespace clew::native
