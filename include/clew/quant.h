// Quantized types: tensors whose elements take any number of bits, and block-scaled weights.
#pragma once

#include "clew/quant/bits.h"
#include "clew/quant/tensor.h"
#include "clew/quant/weights.h"
