#include "native/variants.h"

#include <algorithm>

namespace clew::native {

Variants::List Variants::all() const {
  const std::scoped_lock lock(mutex_);
  List list(lasting().begin(), lasting().end());
  list.insert(list.end(), recent_.begin(), recent_.end());
  return list;
}

Variants::Shared Variants::other_than(const List& tried) const {
  const List list = all();
  const auto found =
      std::find_if(list.rbegin(), list.rend(), [&](const Shared& each) { return !std::ranges::count(tried, each); });
  return found == list.rend() ? nullptr : *found;
}

void Variants::add(Shared variant) {
  // Unloading code takes other locks, so it comes after this one is released.
  Shared evicted;
  const std::scoped_lock lock(mutex_);
  if (recent_.size() == kMostRecent) take_from_recent(evicted = recent_.front());
  recent_.push_back(std::move(variant));
}

void Variants::note_use(const Shared& variant) {
  const std::scoped_lock lock(mutex_);
  if (!take_from_recent(variant)) return;
  if (const size_t count = lasting().size(); count < kMostLasting) {
    lasting_[count] = variant;
    lasting_count_.store(count + 1, std::memory_order_release);
  } else {
    recent_.push_back(variant);
  }
}

bool Variants::take_from_recent(const Shared& variant) {
  const auto found = std::ranges::find(recent_, variant);
  if (found == recent_.end()) return false;
  recent_.erase(found);
  return true;
}

}  // namespace clew::native
