// The fluid in Clew: in NumPy's style, and with a vector for each scalar.
#include "compiled.h"

namespace batches::in_clew {
namespace {

using namespace clew;
using Places = Tensor<int64_t>;

Reals stopped_by_walls(const Places& at, const Reals& v) {
  return where((at < 3 && v < 0) || (at > grid_side - 3 && v > 0), 0, v);
}

struct Rows {
  Reals position, velocity, affine, volume;
};

Rows rows_of(const Particles& p) {
  return {Reals::copy_of({particles, 2}, p.position), Reals::copy_of({particles, 2}, p.velocity),
          Reals::copy_of({particles, 2, 2}, p.affine), Reals::copy_of({particles}, p.volume)};
}

Rows advance_rows(const Rows& p) {
  const Reals offsets = {{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}, {2, 0}, {2, 1}, {2, 2}},
              eye = {{1, 0}, {0, 1}};
  const Reals base = op::Floor(p.position / cell - 0.5), rest = p.position / cell - base;
  const Reals way = offsets - rest[{all, new_axis}], far = op::Abs(way);
  const Reals weight = op::ReduceProd(where(far < 0.5, 0.75 - far * far, 0.5 * (1.5 - far) * (1.5 - far)), {2});
  const Places nodes = op::Cast<int64_t>(base[{all, new_axis}] + offsets);
  const Reals affine = (stiffness * (p.volume - 1))[{all, new_axis, new_axis}] * eye + mass * p.affine;
  const Reals momentum =
      weight * (mass * p.velocity[{all, new_axis}] + op::Einsum({affine, way * cell}, {.equation = "nij,nkj->nki"}));
  const Reals grid = op::ScatterND(Reals::zeros({grid_side, grid_side, 3}), nodes,
                                   op::Concat({momentum, weight * mass}, {.axis = 2}), {.reduction = "add"});

  const Reals masses = grid[{ellipsis, slice(2)}];
  const Places i = op::Range<int64_t>(0, grid_side, 1);
  const auto spread = [](const Places& x) { return op::Expand(x, {grid_side, grid_side, 1}); };
  const Reals flow =
      stopped_by_walls(op::Concat({spread(i[{all, new_axis, new_axis}]), spread(i[{all, new_axis}])}, {.axis = 2}),
                       where(masses > 0, grid[{ellipsis, slice(0, 2)}] / masses, 0) - Reals{0, fluid_step * gravity});

  const Reals shares = weight * op::GatherND(flow, nodes), velocity = op::ReduceSum(shares, {1}, {.keepdims = 0});
  const Reals c = 4 / cell * op::Einsum({shares, way}, {.equation = "nki,nkj->nij"});
  return {p.position + fluid_step * velocity, velocity, c,
          p.volume * (1 + fluid_step * (c[{all, 0, 0}] + c[{all, 1, 1}]))};
}

struct Vectors {
  Reals x, y, u, v, c00, c01, c10, c11, volume;
};

/// Gives `visitor` each of the nine nodes around the particles, its weight, and the way to it in cells.
void for_each_node(const Vectors& p, const auto& visitor) {
  const Reals base_x = op::Floor(p.x / cell - 0.5), base_y = op::Floor(p.y / cell - 0.5);
  const Reals x = p.x / cell - base_x, y = p.y / cell - base_y;
  const auto weights = [](const Reals& f) {
    return std::array<Reals, 3>{0.5 * (1.5 - f) * (1.5 - f), 0.75 - (f - 1) * (f - 1), 0.5 * (f - 0.5) * (f - 0.5)};
  };
  const auto along_x = weights(x), along_y = weights(y);
  const Places base = op::Cast<int64_t>(base_x * grid_side + base_y);
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) visitor(base + (i * grid_side + j), along_x[i] * along_y[j], i - x, j - y);
  }
}

Vectors advance_vectors(const Vectors& p) {
  const Reals stress = stiffness * (p.volume - 1);
  Reals u = Reals::zeros({grid_side * grid_side}), v = u, masses = u;
  for_each_node(p, [&](const Places& at, const Reals& weight, const Reals& i, const Reals& j) {
    const auto add = [&](Reals& to, const Reals& x) {
      to = op::ScatterElements(to, at, weight * x, {.reduction = "add"});
    };
    const Reals a = i * cell, b = j * cell;
    add(u, mass * p.u + (stress + mass * p.c00) * a + mass * p.c01 * b);
    add(v, mass * p.v + mass * p.c10 * a + (stress + mass * p.c11) * b);
    add(masses, mass);
  });

  const Places node = op::Range<int64_t>(0, grid_side * grid_side, 1);
  u = stopped_by_walls(node / grid_side, where(masses > 0, u / masses, 0));
  v = stopped_by_walls(node % grid_side, where(masses > 0, v / masses, 0) - fluid_step * gravity);

  Vectors q{0, 0, 0, 0, 0, 0, 0, 0, 0};
  for_each_node(p, [&](const Places& at, const Reals& weight, const Reals& i, const Reals& j) {
    const Reals a = 4 / cell * i, b = 4 / cell * j, du = weight * u[at], dv = weight * v[at];
    q.u += du, q.v += dv, q.c00 += du * a, q.c01 += du * b, q.c10 += dv * a, q.c11 += dv * b;
  });
  q.x = p.x + fluid_step * q.u, q.y = p.y + fluid_step * q.v, q.volume = p.volume * (1 + fluid_step * (q.c00 + q.c11));
  return q;
}

}  // namespace

Work fluid_by_rows(const Particles& start, int threads) {
  return compiled(advance_rows, [](const Rows& p) { return all_values(p.volume); }, threads, rows_of(start));
}

Work fluid_by_vectors(const Particles& start, int threads) {
  const auto [x, v, c, volume] = rows_of(start);
  const Vectors vectors{x[{all, 0}],    x[{all, 1}],    v[{all, 0}],    v[{all, 1}], c[{all, 0, 0}],
                        c[{all, 0, 1}], c[{all, 1, 0}], c[{all, 1, 1}], volume};
  return compiled(advance_vectors, [](const Vectors& p) { return all_values(p.volume); }, threads, vectors);
}

}  // namespace batches::in_clew
