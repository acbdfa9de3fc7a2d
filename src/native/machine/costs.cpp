#include "native/machine/costs.h"

#include <cmath>

#include <algorithm>
#include <bit>

namespace clew::native::cost {

double step_cycles(const Machine& m, TileStep step) {
  // Measured: a vector from the second-level cache, while other loads hit the first.
  constexpr double kCyclesPerStreamedVector = 2.5;
  // The counter and the branch take the slots of one operation. Of two tiles that are level, fewer loads are better.
  constexpr double kLoopCycles = 0.5, kCyclesPerLoad = 0.05;
  // A panel that takes more than half of the second level comes from the third, at about half the rate.
  constexpr double kFarBytesPerCycle = 13;
  const bool is_far = 2 * step.panel_vectors * m.vector_bytes > static_cast<double>(m.level2_cache);
  const double per_vector = std::max(kCyclesPerStreamedVector, is_far ? m.vector_bytes / kFarBytesPerCycle : 0);
  const double busiest = std::max({step.operations / m.fma_pipes, step.loads / m.load_ports,
                                   step.vector_loads * per_vector, static_cast<double>(m.fma_latency)});
  return busiest + kLoopCycles + kCyclesPerLoad * step.loads;
}

bool tile_fits(const Machine& m, double accumulators, double held_vectors, bool is_plain, bool is_of_integers) {
  // A plain step broadcasts one row's element while the last one's is in use.
  constexpr int kBroadcasts = 2, kRegistersPerLongStep = 4;
  const int registers = is_of_integers ? std::min(m.vector_registers, m.integer_vector_registers) : m.vector_registers;
  if (is_plain) return accumulators + held_vectors + kBroadcasts <= registers;
  return accumulators * kRegistersPerLongStep <= registers;
}

bool rolls_epilogue(double operations, double steps) {
  // A store and a load of each sum cost about one operation, which is to be under 2% of the whole.
  constexpr double kLeastOperations = 2, kLeastWork = 64;
  return operations >= kLeastOperations && steps + 2 * operations >= kLeastWork;
}

int most_rows(const Machine& m, bool has_fixed_distance, bool has_fixed_count) {
  // The other operand, the result, two counters and their ends.
  constexpr int kOtherAddresses = 6;
  // With two vectors a row, 14 rows fill 32 registers. An open count more often divides by 12.
  const int rows = has_fixed_count ? 14 : 12;
  return has_fixed_distance ? rows : std::min(rows, m.address_registers - kOtherAddresses);
}

double open_remainder(int size, bool is_vector_axis) {
  // Open sizes are often multiples of a power of two. If not, a quarter of a tile is wasted in some 128 rows, and a
  // vector is left over in a few dozen.
  constexpr double kOfRows = 0.004, kOfVectors = 0.05;
  if (std::has_single_bit(static_cast<unsigned>(size))) return 0;
  return is_vector_axis ? kOfVectors : kOfRows;
}

int map_vectors(const Machine& m, double operations) {
  // The processor overlaps short formulas by itself, and very long ones would spill.
  constexpr double kMostOperations = 200;
  constexpr int kRegistersPerFormula = 8;
  return operations < kFunction || operations > kMostOperations ? 1 : m.vector_registers / kRegistersPerFormula;
}

int strip_vectors(const Machine& m, double operations, double chain, bool may_end_early) {
  // A trip waits for the one before it, so only other vectors can fill the pipes. Measured: a fourth does not pay if it
  // must wait for the slowest item. Long formulas have chains of their own to overlap, and make much code.
  constexpr double kUsual = 3, kMostOperations = 600;
  const double wanted = may_end_early ? kUsual : std::max(std::ceil(in_flight(m) * chain / operations), kUsual);
  return static_cast<int>(std::clamp<double>(std::min(wanted, kMostOperations / operations), 1, kMaxStripVectors));
}

bool is_streamed(const Machine& m, size_t bytes, size_t model_bytes) {
  const auto cache = static_cast<size_t>(m.level2_cache);
  // A core's share of the third level is about eight times its second. Under a 64th, prefetching has no time to pay.
  const bool model_is_cached = model_bytes <= 8 * cache;
  return bytes > (model_is_cached ? cache / 2 : cache / 64);
}

double convolution_cycles(double points, double tiles, double channels, double filters, bool transforms) {
  // Two pipes of 16 lanes. Measured: a weight from the third-level cache, and an element through one transform.
  constexpr double kProductsPerCycle = 32, kCyclesPerWeight = 0.3, kCyclesPerTransformed = 0.5;
  const double transformed = transforms ? tiles * (channels + filters) : 0;
  return points *
         (channels * filters * (tiles / kProductsPerCycle + kCyclesPerWeight) + transformed * kCyclesPerTransformed);
}

}  // namespace clew::native::cost
