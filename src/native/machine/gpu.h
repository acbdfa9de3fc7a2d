// GPUs as the scheduler takes them, and every number that steers a choice for one. None can change what is right.
//
// They follow from what NVIDIA, AMD and Intel have in common. None has been measured on a GPU.
#pragma once

#include "native/machine/machine.h"

namespace clew::native {

/// One thread of a GPU, for the passes and the code generator that processors use too.
inline const Machine& gpu_machine() {
  static const Machine machine{.triple = "nvptx64-nvidia-cuda",
                               .cpu = "sm_60",
                               .has_vectors = false,
                               // What a warp loads at once, which rows must fill as they must a vector.
                               .vector_bytes = 128,
                               .has_fma = true,
                               .index_bytes = 4};
  return machine;
}

namespace cost::gpu {

/// Threads. A warp runs in step, and its loads are served together if they are neighbours.
constexpr int kWarp = 32;
/// Threads in a group. Each multiprocessor holds 8 of the largest, so that some work while others are at a barrier.
/// Tasks are long and often few, and small groups spread them over more multiprocessors.
constexpr int kMostThreads = 256, kUsualThreads = 128, kTaskThreads = 64;
/// Threads that fill a large GPU: about 128 multiprocessors of 1,024.
constexpr double kThreadsToFill = 1 << 17;
/// What an open size is taken to be, since small ones are not brought to a GPU.
constexpr double kLikelySize = 1024;

/// Memory stays busy with about 32 KiB of loads in flight on each multiprocessor: this many floats for each thread.
constexpr int kElementsInFlight = 4;
/// Nodes. A longer formula has enough loads or arithmetic of its own.
constexpr int kMostNodesToRepeat = 48;
/// Steps that each thread of a team takes along a row, where there are rows enough to fill the device.
constexpr double kStepsInRow = 8;
/// Elements. A row that is no longer than a line of cache is left to one thread.
constexpr double kMostShortRow = 16;
/// Partial results that one thread joins between two barriers; and what all of those cost, in steps.
constexpr int kFanIn = 8;
constexpr double kJoining = 16;
/// Reductions of one nest that a team may share. Each takes a word of the group's memory for each thread.
constexpr size_t kMostSharedReductions = 4;
/// Bytes. OpenCL promises a group 32 KiB, and the rest is left for partial results.
constexpr int64_t kMostSharedBytes = 20 << 10;
/// Bytes of one thread's tensors that may stay in its registers, and that it may have at all.
constexpr int64_t kMostRegisterBytes = 256, kMostThreadBytes = 32 << 10;

/// Steps. One group gets through this many in the 3 µs or so that another launch would take.
constexpr double kStepsOfALaunch = 16384;
/// A kernel may have a longer row for each team, up to the second number of steps, if it has this many rows.
constexpr double kLeastRows = 64, kMostStepsInRow = 1 << 17;
/// Bounds the length of a kernel, and with it the driver's time.
constexpr size_t kMostNests = 48, kMostNestsInTask = 512;

/// A reduction to at most this many results is done in two kernels, if each part then has that many steps.
constexpr int64_t kMostResultsToSplit = 1024, kLeastStepsInPart = 4096;
/// Partial results in all, and for one result.
constexpr int64_t kPartialResults = 4096, kMostParts = 512;

/// A tile of a product has this many threads along each side, each with up to `kTileResults` results along it. A step
/// of 4 × 4 then has 16 multiply-adds for 8 loads from the group's memory.
constexpr int kTileSide = 16, kTileResults = 4;
/// Below these rows or columns, steps and multiply-adds in all, a tile would be mostly padding.
constexpr double kLeastTiledSide = 12, kLeastTiledDepth = 8, kLeastTiledWork = 1 << 16;

/// Operations in one trip of one item. A thread does the first number in the time of the launches that it saves. Up to
/// the second, a loop has a thread for each item if there are `kManyItems`.
constexpr double kShortTrip = 2048, kLongTrip = 32768, kManyItems = 1024;

/// Steps of a running sum that one thread takes: two lines of cache. Lines are cut into such blocks twice at most, and
/// not at all if there are this many.
constexpr int64_t kPrefixBlock = 64, kManyLines = 16384;

}  // namespace cost::gpu
}  // namespace clew::native
