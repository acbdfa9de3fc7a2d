// How the compiler describes all the code of a model that will never compile again: a library, or a prepared one.
#pragma once

#include "native/runtime/runtime.h"

// NOLINTBEGIN(modernize-use-using)
/// The words in which a processor reports its features.
enum { CLEW_CPUID_1_ECX, CLEW_CPUID_7_EBX, CLEW_CPUID_7_ECX, CLEW_CPUID_7_EDX, CLEW_CPUID_7_1_EAX, CLEW_CPUID_AMD_ECX };
enum { CLEW_HWCAP, CLEW_HWCAP2 };
enum { CLEW_FEATURE_WORDS = CLEW_CPUID_AMD_ECX + 1 };

typedef struct clew_feature {
  const char* name;
  int64_t word, bit;
} clew_feature;

/// An input, an output or a piece of state.
typedef struct clew_parameter {
  /// For messages, such as "the input 'x'" and "float[n,3]".
  const char *name, *type;
  int64_t bits;
  const clew_port* port;
} clew_parameter;

/// The first value of a piece of state. Null stands for zeros.
typedef struct clew_initial {
  const int64_t* shape;
  const void* data;
} clew_initial;

typedef struct clew_processor {
  const char* name;
  int64_t feature_count;
  const clew_feature* features;
  /// In the order to try them.
  int64_t variant_count;
  const clew_model* variants;
} clew_processor;

typedef struct clew_tables {
  int64_t input_count;
  const clew_parameter* inputs;
  int64_t output_count;
  const clew_parameter* outputs;
  int64_t state_count;
  const clew_parameter* states;
  const clew_initial* initial;
  /// The most demanding first.
  int64_t processor_count;
  const clew_processor* processors;
  /// The most that any variant needs.
  int64_t slots;
  /// The most bytes that a call on one thread needs in each slot, for each output, and then in each part of each piece
  /// of state. Null if that has no limit.
  const int64_t* needs;
  /// Whether that memory is always taken at the start.
  int64_t reserves;
  /// Why some valid inputs have no code.
  const char* limits;
  /// The length of the longest text in these tables.
  int64_t longest_text;
} clew_tables;
// NOLINTEND(modernize-use-using)
