// The compilations of one model, of which only so many are kept.
#pragma once

#include <array>
#include <atomic>
#include <boost/container/small_vector.hpp>
#include <memory>
#include <span>

#include "os/locks.h"

namespace clew::native {

class Variant;

/// The first few that prove useful last as long as the model, so calls find them with no lock. Of the rest, the least
/// recently used makes way for a new one, and lives on while a call holds it. Any thread may use this.
class Variants {
 public:
  static constexpr size_t kMostLasting = 8, kMostRecent = 8;
  using Shared = std::shared_ptr<const Variant>;
  using List = boost::container::small_vector<Shared, kMostLasting + kMostRecent>;

  std::span<const Shared> lasting() const { return {lasting_.data(), lasting_count_.load(std::memory_order_acquire)}; }
  /// The lasting ones, then the others from the least recently used.
  List all() const;
  /// Null if there is none.
  Shared other_than(const List& tried) const;

  /// Other calls may try it at once, but it does not last until it has been used.
  void add(Shared variant);
  void note_use(const Shared& variant);

 private:
  bool take_from_recent(const Shared& variant);

  std::array<Shared, kMostLasting> lasting_;
  std::atomic<size_t> lasting_count_ = 0;
  mutable os::BriefMutex mutex_;
  List recent_;
};

}  // namespace clew::native
