// Reading digits to train on.
#pragma once

#include <string>

#include "mnist/lenet.h"

namespace train {

/// Each line of the file has 784 grey levels and then a label, with commas between. Images in `held_out` are left out.
mnist::Digits read_sample(const std::string& path, const mnist::Digits& held_out);

}  // namespace train
