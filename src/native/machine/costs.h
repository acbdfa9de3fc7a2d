// Every number by which one way to compute is preferred to another. None of them can change what is right.
//
// Time is in *cycles*, or in *operations*: plain instructions on one vector, of which `Machine::fma_pipes` start in a
// cycle. A number that is "measured" comes from `make bench` on a Zen 5; the others follow from the machine.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "native/machine/machine.h"

namespace clew::native::cost {

// Single operations

/// Operations. A divider takes a new vector about every third cycle.
constexpr double kDivision = 6;
/// Operations. The polynomial of exp, log or tanh has about this many.
constexpr double kFunction = 16;
/// Operations. Any reduction, where fusion only asks whether it is cheap.
constexpr double kReduction = 100;
/// Operations for each halving of a vector that is folded to one lane: a shuffle and the fold.
constexpr double kLaneFold = 2;
/// Operations for each lane of a store whose lanes lie apart: a store, and half of an extraction.
constexpr double kScatteredLane = 1.5;
/// Up to this stride in elements, as many wide loads and a shuffle beat a load for each lane.
constexpr int kMaxShuffledStride = 4;
/// Past that stride, this many loads from neighbouring positions are done together, as a transposition in registers.
constexpr int kTransposedRows = 4;
/// Operations for each vector of that: a load for each of its quarters, and a share of the shuffles.
constexpr double kTransposedAccess = 5;
/// Bytes. A constant of up to this size is looked up by permutations of registers, where the machine has those.
constexpr size_t kMaxPermutedTable = 256;
/// Stores that are a multiple of this many bytes apart compete for one set of the first-level cache, and each then
/// costs `kConflictingLane` operations.
constexpr int64_t kCacheWay = 4096;
constexpr double kConflictingLane = 6;

/// A remainder by this or more first looks whether one subtraction will do. By less, that could not be predicted.
constexpr int64_t kLeastWrappingDivisor = 64;

// Open sizes

/// What the scheduler takes them to be. A batch is 1 instead if its items are large, as images are.
constexpr int64_t kLikelySize = 128, kLikelyBatch = 8;
/// Elements.
constexpr double kLeastSingleItem = 1024;
/// Elements. General code takes microseconds over a smaller input, however ill it suits it.
constexpr int64_t kLeastElementsToRecompile = 4096;
/// Bytes. A model with no more code and weights than these is also compiled for a batch of one. Larger ones would not
/// notice the arithmetic on sizes that this saves.
constexpr size_t kMostCodeToCompileTwice = size_t{128} << 10, kMostWeightsToCompileTwice = size_t{4} << 20;
/// Nodes. For a batch of one, tiny kernels are all written in place, which takes LLVM over a millisecond for each.
constexpr size_t kMostNodesToCompileTwice = 400;

// Fusion

/// Operations. Work of up to this cost is done again for each reader, as a store and a load would cost as much.
constexpr double kCheapWork = 2;
/// Trips. Loops this short are unrolled, so work that does not depend on them is still done once.
constexpr int kShortLoop = 4;
/// Trips. An open size is never taken for so short a loop.
constexpr double kLeastOpenTrips = 2 * kShortLoop;
/// A reader with this many more trips than the stage has elements slides a window, and is no mere padding.
constexpr double kWindowOverlap = 1.5;
/// Work on constants is stored unless that takes more bytes than this, given those of its largest source.
constexpr double most_precomputed_bytes(double source_bytes) { return 2 * source_bytes + 4096; }

/// Elements. A row of at least the second length, with up to the first joined to it, has few vectors at its border.
constexpr int64_t kMostShift = 4, kLeastShiftedRow = 256;

/// Operations. A function of a byte that takes more than this is looked up, which takes up to 20.
constexpr double kLeastTabulatedWork = 24;
/// Steps. A product with at least this many has a nest to itself, as two would have to share the registers.
constexpr double kLeastLoneProduct = 16;
/// Rows that must read weights of bytes for those to be stored as int16, where only int16 are multiplied.
constexpr double kLeastRowsToWiden = 32;
/// Steps. Rounding an operand to bfloat16 takes a pass over it, which a shorter sum does not repay.
constexpr int64_t kLeastBfloatDepth = 32;

// State

/// Bytes. Copying this much costs less than saving what a scatter overwrites, or than swapping two buffers.
constexpr int64_t kMostBytesCopied = 1024;
/// Bytes. A window of up to this size slides by being copied, which a loop does in registers.
constexpr int64_t kMostBytesShifted = 64;
/// A small stream finds its state and its weights in its own core's cache, from which another thread must fetch them.
/// Its kernels need this many times the usual work to be shared. Measured.
constexpr int64_t kCachedStreamMargin = 8;
/// A ring has room for the rows of all the trips of a loop, unless they are likely to be more than this.
constexpr double kMostTripsInARing = 1 << 16;

// Small axes

/// A last axis of up to this many elements may be unrolled, and so may those before it, up to this many in all.
constexpr int64_t kMostSmallAxis = 16, kMostComponents = 256;
/// The axes before those must have this many items, or else vectors along them gain too little for the code.
constexpr int64_t kLeastUnrolledItems = 64;
/// Operations, for all the stages that are unrolled together. LLVM takes about a second for as many.
constexpr double kMostUnrolledWork = 16000;
/// How many of those stages must be awkward for vectors, and how many more for each that is next to a large product,
/// which would lose its epilogue or its choice of layout.
constexpr int kLeastAwkwardStages = 4, kAwkwardStagesPerProduct = 8;

// Strips

/// A shorter axis is not cut into strips.
constexpr int64_t kLeastItems = 16;
/// With fewer strips, a loop's state is small enough as it is.
constexpr double kLeastStrips = 2;
/// With fewer than this, they should leave no remainder.
constexpr int kFewStrips = 6;
/// What an open number of items is taken to be, and the trips of a loop that ends on its data.
constexpr double kLikelyItems = 1024;
constexpr int64_t kLikelyTrips = 32;
/// Any work is enough for threads after this many trips.
constexpr int64_t kMostTripsCounted = 1 << 15;
/// Each strip repeats the work that is the same for all items. The whole may grow by this factor.
constexpr double kRepeatedWorkMargin = 1.5;
/// Operations for each vector that a trip loads or stores far from the last. Lighter work is bound by memory, which
/// serves long runs faster than the few vectors of a strip of scalars. Measured.
constexpr double least_work_per_streamed_access(bool is_of_scalars) { return is_of_scalars ? 48 : 8; }
/// The rows of a strip whose items are tensors, the best first. Tiles and vectors of most sizes divide them.
constexpr std::array<int64_t, 5> kStripRows{48, 64, 32, 24, 16};
/// Bytes. Each strip reads all the weights in each trip, so they must stay in cache.
constexpr double most_weights_in_strips(const Machine& m) { return static_cast<double>(m.level2_cache) / 4; }
/// The vectors of a strip whose items are scalars. A trip has this many operations, and this many in its longest chain.
int strip_vectors(const Machine& m, double operations, double chain, bool may_end_early);
constexpr int kMaxStripVectors = 8;
/// Threads take uneven tasks in about this many turns each.
constexpr int64_t kTurnsPerThread = 64;

// Vectors and layout

/// Vectors. What the masked tail of an axis of open size adds to its length, on average.
constexpr double kOpenTail = 0.25;
/// Operations for each step of a product whose lanes run along the sum: it loads both operands, with no reuse.
constexpr double kStepWithoutTile = 3;
/// Operations for each step whose vectors are of data, not of packed weights: they are unaligned, or need a copy.
constexpr double kStepOnUnpackedVectors = 2;
/// Another layout must be this many times cheaper than the plain one, whose readers may count on it.
constexpr double kLayoutMargin = 1.02;
/// As that, to move an axis of open size innermost: rows of a batch may well be few.
constexpr double kOpenLayoutMargin = 2;

// Register tiles

/// Independent multiply-adds that keep every pipe busy.
constexpr int in_flight(const Machine& m) { return m.fma_pipes * m.fma_latency; }
/// The most partial results of one reduction. More would lengthen its tail by more than they save.
constexpr int kMaxWays = 4;
/// A larger tile must be this many times faster, as it makes more code.
constexpr double kTileMargin = 1 / 0.99;
/// As that, for a tile whose width leaves a remainder, as all the code is written again for that.
constexpr double kRemainderMargin = 1.02;
/// Whether an epilogue of this many operations, after a sum of this many steps, is a loop over the rows of a tile.
bool rolls_epilogue(double operations, double steps);

/// What one step of a tile's reductions does.
struct TileStep {
  double operations, loads;
  /// The loads that are of whole vectors, which come from the second-level cache.
  double vector_loads;
  /// The vectors of all the steps that the next tile reads again.
  double panel_vectors;
};
/// Cycles: those of the busiest resource, and then the loop's own instructions.
double step_cycles(const Machine& m, TileStep step);

/// Whether a tile's registers suffice. A step that does more than multiply and add needs temporaries too.
bool tile_fits(const Machine& m, double accumulators, double held_vectors, bool is_plain, bool is_of_integers);
/// The most rows of a tile. Rows at distances that are only known at run time each take an address register.
int most_rows(const Machine& m, bool has_fixed_distance, bool has_fixed_count);
/// The same if their distance is a multiple of `kCacheWay`: the ways of a first-level cache.
constexpr int kMaxConflictingRows = 8;
/// The same where the lanes run along the reduction, and each row ends in a fold of its lanes.
constexpr int kMaxFoldedRows = 4;
/// The most vectors, and the most rows of an open number, where a step does more than multiply and add. Such a step
/// has chains of its own to overlap, and each copy of it is a lot of code.
constexpr int kMaxLongSteps = 4;
/// With fewer rows than this, a product is bound by its loads, and is better planned as one of a matrix and a vector.
constexpr int64_t kFewRows = 5;
/// Rows along an open axis that is likely to have few must be this many times faster than any others.
constexpr double kUnlikelyRowsMargin = 1.5;
/// For an axis of open size, the share of its steps that fall outside whole tiles of `size` steps.
double open_remainder(int size, bool is_vector_axis);

/// The vectors that a map of this many operations takes side by side, to overlap their chains of dependent steps.
int map_vectors(const Machine& m, double operations);
/// A map with more stores than this is long enough, and is not unrolled.
constexpr size_t kMaxUnrolledStores = 4;
/// As that, for several vectors or for transposed rows.
constexpr size_t kMaxRepeatedStores = 2;
/// The rows of a plain transposing copy, to use half of each cache line at once. It needs twice as many to pay.
constexpr int kCopiedRows = 2 * kTransposedRows;

// Shared loops

/// Operations. With less work than this inside, the shared loops are better vectorised.
constexpr double kLeastInnerWork = 12;
/// Operations. With more than this inside, the shared loops must have `kEnoughTasks` trips for threads to divide.
constexpr double kMostInnerWork = 1 << 16;
constexpr int64_t kEnoughTasks = 4;
/// The rows that share a pass over the keys and values of attention. Tiles of 4, 6, 8 and 12 rows all divide them.
constexpr int64_t kBlockRows = 24;
/// Cycles. A kernel of up to this many is written where it is called.
constexpr int64_t kMaxInlineWork = 48;
/// Cycles to start one nest within shared loops: half a mispredicted branch.
constexpr int64_t kNestStart = 8;

// Caches and memory

/// Bytes. A larger operand is walked a panel at a time, so that the panel stays cached beside the rows that pass by.
/// Of an open size, four times less is trusted to fit.
constexpr double cached_operand_bytes(const Machine& m, bool is_fixed) {
  return static_cast<double>(m.level2_cache) / (is_fixed ? 8 : 32);
}
/// The rows of a block, given the bytes that each reads and writes. They take half of the second-level cache, but are
/// enough that a panel from memory is fetched in the time that they use the last.
constexpr double rows_in_a_block(const Machine& m, double row_bytes) {
  constexpr double kLeastRows = 192;
  return std::max(static_cast<double>(m.level2_cache) / 2 / row_bytes, kLeastRows);
}
/// Whether weights come from memory on each call: large ones do, and modest ones in a model that has many.
bool is_streamed(const Machine& m, size_t bytes, size_t model_bytes);
/// Bytes a cycle that memory gives one core. Measured.
constexpr int64_t kMemoryBytesPerCycle = 8;
/// Cache lines ahead of a stream of weights to fetch: those that arrive in one wait for memory, of 160 cycles.
constexpr int64_t kPrefetchLines = 20;
/// Rows that must read a contiguous operand for a copy of it at run time to pay. Measured.
constexpr double kLeastRowsToCopy = 64;
/// Rows that must read weights for a panel of those to be decoded once, and not by each tile. A store and a load then
/// take the place of the operations, and cost as much as 6 to 18 rows do.
constexpr int64_t kLeastRowsToUnpack = 16;
/// A packed copy may be this many times as large as the constant that it replaces.
constexpr double kMaxPackedGrowth = 2, kMaxCopiedGrowth = 1.5;

// Winograd's method. It is chosen alike for all processors, since it changes how results round.

/// Cycles for a convolution by `points` products in each of `tiles` tiles. Plain sums have 9 points and no transform.
double convolution_cycles(double points, double tiles, double channels, double filters, bool transforms);
/// The method must be this many times faster, as its weights and its intermediate tensors are larger.
constexpr double kWinogradMargin = 1 / 0.85;

}  // namespace clew::native::cost
