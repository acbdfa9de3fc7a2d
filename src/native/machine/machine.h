// What the scheduler and the code generator know about a processor.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace clew::native {

/// `describe_machine` fills this in from LLVM and the host. The defaults stand where neither knows.
struct Machine {
  /// The best instructions for sums of products of small integers.
  enum class Dots : uint8_t {
    /// Multiplications of 32 bits.
    none,
    /// The products of two int16 that SSE2, WebAssembly and Cortex-M have.
    shorts,
    /// Those, and AVX2's products of two bytes, which saturate.
    pairs,
    /// VNNI's of four unsigned bytes by signed ones, and of two int16.
    mixed_quads,
    /// Arm's of four signed bytes.
    signed_quads,
  };

  /// As LLVM spells them.
  std::string triple, cpu, features;

  /// If not, each lane takes a plain register.
  bool has_vectors = true;
  int vector_bytes = 16;
  int vector_registers = 16;
  /// Those that integers have, where that is fewer.
  int integer_vector_registers = std::numeric_limits<int>::max();
  /// The integer registers that a loop can keep addresses in.
  int address_registers = 14;
  /// Whether all the loads of a step come before its arithmetic, and so each take a register.
  bool loads_first = false;
  bool has_fma = false;
  /// Whether one instruction scales a vector of floats by powers of two.
  bool has_scalb = false;
  Dots dots = Dots::none;
  bool has_bfloat_dot = false;
  /// Whether instructions convert float16, and round a float to a whole one.
  bool has_halves = true, has_rounding = true;
  /// Whether kernels are written for threads to share.
  bool has_threads = true;
  int pointer_bytes = 8;
  /// Of the widest integers that it adds and multiplies as fast as any.
  int index_bytes = 8;
  /// The most that small tensors take of the stack.
  int64_t stack_bytes = 32 << 10;
  /// If set: the function that a large frame must call first.
  std::string stack_probe;

  /// The multiply-adds and the loads of vectors that can start in one cycle.
  int fma_pipes = 2, load_ports = 2;
  /// In cycles.
  int fma_latency = 4;

  /// In bytes. The second level is the last that a core has to itself.
  int64_t cache_line = 64, level2_cache = int64_t{1} << 20;
};

}  // namespace clew::native
