// Where a pass chooses between ways that are all right. Tests make it choose at random, to show that they are.
#pragma once

#include <cstdint>
#include <optional>

namespace clew::native {

class Picker {
 public:
  /// Without a seed, the preferred way is always taken.
  explicit Picker(std::optional<uint64_t> seed = {}) : state_(seed) {}

  /// Any number from `least` to `most` would do as well as the preferred one.
  template <class Number>
  Number number(Number preferred, Number least, Number most) {
    if (!state_ || next() % 2 == 0) return preferred;
    return least + static_cast<Number>(next() % static_cast<uint64_t>(most - least + 1));
  }
  bool decide(bool preferred) { return number(preferred ? 1 : 0, 0, 1) == 1; }

 private:
  /// Knuth's linear congruential generator, which gives the same choices with every standard library.
  uint64_t next() { return (*state_ = *state_ * 6364136223846793005 + 1442695040888963407) >> 33; }

  std::optional<uint64_t> state_;
};

}  // namespace clew::native
