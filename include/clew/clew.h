// All of Clew: ONNX models as typed C++ functions.
#pragma once

#include "clew/control.h"
#include "clew/eager.h"
#include "clew/executable.h"
#include "clew/files.h"
#include "clew/function.h"
#include "clew/library.h"
#include "clew/model.h"
#include "clew/model_derivatives.h"
#include "clew/ops/microsoft.h"
#include "clew/ops/ml.h"
#include "clew/ops/special.h"
#include "clew/ops/standard.h"
#include "clew/quant.h"
#include "clew/stream.h"
#include "clew/tensor.h"
#include "clew/trace.h"
