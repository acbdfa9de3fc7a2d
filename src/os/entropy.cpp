#include "os/entropy.h"

#include <pthread.h>

#include <atomic>
#include <random>

namespace clew::os {
namespace {

std::atomic<uint64_t> next_seed;

void start_anew() {
  std::random_device system;
  next_seed = std::uniform_int_distribution<uint64_t>()(system);
}

[[gnu::constructor]] void start_anew_in_each_process() {
  start_anew();
  pthread_atfork(nullptr, nullptr, start_anew);
}

}  // namespace

uint64_t fresh_seed() { return next_seed.fetch_add(1, std::memory_order_relaxed); }

}  // namespace clew::os
