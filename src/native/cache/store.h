// The cache's folder. It is disposable: whatever goes wrong here only costs the work that it would have saved.
//
// A file is never rewritten in place, so one that is mapped stays whole even after it has been replaced or deleted.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "clew/array.h"

namespace clew::native {

using Digest = std::array<uint64_t, 2>;

Digest digest_of(std::string_view bytes);
/// Of all the pieces, up to an empty one.
Digest digest_of(const std::function<std::string_view()>& next_piece);
/// Of the elements of an array of numbers. It is known already for one that `find_weights` gave.
Digest digest_of(const Array& weights);

/// The folder is `$CLEW_CACHE_DIR`, or `clew/code` in the user's cache folder. It must be the user's alone.
bool has_cache();
/// Whether weights of this size would leave room for others.
bool is_worth_keeping(size_t bytes);

/// Whether such an array gets a file of its own.
bool is_mapped_when_kept(DType type, Sizes shape);

struct Weights {
  Digest digest;
  Array array;
};

/// `key` stands for all that the bytes depend on. Each of the weights gets a file of its own, which entries share.
void keep_entry(const Digest& key, std::string_view bytes, std::span<const Weights> weights = {});
std::optional<std::string> find_entry(const Digest& key);
/// Mapped once for the whole process. Tests false if they are missing or damaged.
Array find_weights(const Digest& digest, DType type, Sizes shape);

// A model's own weights are read once, to be packed, and again only if a later call needs other code. Meanwhile they
// wait in the cache's files, and take none of the process's memory.

/// Replaces each large array by an equal one that is mapped, where the cache has room.
void set_aside(std::span<Array* const> weights);
/// Takes mapped weights out of memory until they are next read, unless they are held. Leaves other arrays alone.
void let_go(const Array& weights);
/// Brings mapped weights into memory, for as long as the result lives.
std::shared_ptr<const void> hold_in_memory(const Array& weights);

}  // namespace clew::native
