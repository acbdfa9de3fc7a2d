// Seeded random choices.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace clew::oracle {

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool chance(int64_t one_in) { return between(1, one_in) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> list) {
    return list.begin()[between(0, std::ssize(list) - 1)];
  }
  /// From 0 up to 1.
  double fraction() { return static_cast<double>(random_() >> 11) * 0x1p-53; }
  void shuffle(std::vector<int64_t>& numbers) { std::ranges::shuffle(numbers, random_); }

  /// 0, 1, or about a vector's width.
  int64_t size() { return chance(40) ? 0 : positive_size(); }
  int64_t positive_size() { return one_of<int64_t>({1, 1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17, 31, 32, 33, 64, 70}); }

 private:
  std::mt19937_64 random_;
};

}  // namespace clew::oracle
