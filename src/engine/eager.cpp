// Eager operators: each kind of call is a one-node model, compiled once.
#include <algorithm>
#include <boost/scope/scope_exit.hpp>
#include <unordered_map>

#include "engine/backends.h"
#include "engine/key.h"
#include "ops/infer.h"
#include "os/locks.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::engine {
namespace {

using Cache = std::unordered_map<std::string, std::shared_ptr<const ir::Runnable>>;

/// Only a program that keeps changing attributes gets this far, and then the cache starts afresh.
constexpr size_t kMaxEntries = 4096;

/// With `exact` types the model is good for this call alone, which lets inference name the shapes that are wrong.
ir::Model model_of(const OperatorCall& call, size_t outputs, bool exact) {
  ir::Model model;
  ir::Graph& graph = *model.graph;
  std::vector<ir::Value*> inputs;
  for (const Datum& input : call.inputs) {
    const std::string name = fmt::format("input{}", inputs.size());
    inputs.push_back(!input                       ? nullptr
                     : exact && input.is_tensor() ? graph.add_constant(input.array())
                                                  : graph.add_input(without_shapes(input.type()), name));
  }
  ir::Node& node = *graph.add_node(std::string(call.op), inputs, outputs,
                                   {call.attributes.begin(), call.attributes.end()}, std::string(call.domain));
  ops::infer(node);
  graph.outputs = node.outputs;
  for (size_t i = 0; i < outputs; ++i) model.output_names.push_back(fmt::format("output{}", i));
  return model;
}

void describe(Key& key, const OperatorCall& call, size_t outputs, const CompileOptions& options) {
  key.clear();
  key.add(call.op);
  key.add(call.domain);
  key.add(call.attributes);
  key.add(options);
  key.add(outputs);
  for (const Datum& input : call.inputs) {
    uint64_t form = 0;
    if (input.is_tensor()) {
      // The rank, and which sizes are 1.
      form = 1;
      for (const int64_t size : input.array().shape()) form = form << 1 | (size == 1 ? 1 : 0);
      form = form << 8 | static_cast<uint64_t>(input.array().dtype());
    }
    key.add(form);
    if (!input.is_tensor()) key.add(input ? without_shapes(input.type()) : Type());
  }
}

/// Throws whatever inference refuses about this very call.
void check_by_inference(const OperatorCall& call, size_t outputs) {
  const os::Busy busy;
  model_of(call, outputs, true);
}

struct ThreadCache {
  Key key;
  Cache cache;
};

/// Destructors may call operators after their thread's cache has gone, and then get one that is not freed.
ThreadCache& thread_cache() {
  thread_local ThreadCache* own = nullptr;
  if (!own) {
    own = new ThreadCache;
    thread_local const boost::scope::scope_exit free([] { delete std::exchange(own, nullptr); });
  }
  return *own;
}

const ir::Runnable& find_code(const OperatorCall& call, size_t outputs, const CompileOptions& options) {
  ThreadCache& own = thread_cache();
  describe(own.key, call, outputs, options);
  const std::string& key = own.key.bytes();
  if (const auto found = own.cache.find(key); found != own.cache.end()) return *found->second;

  static os::Mutex mutex;
  static Cache shared;
  const std::scoped_lock lock(mutex);
  for (Cache* cache : {&shared, &own.cache}) {
    if (cache->size() >= kMaxEntries) cache->clear();
  }
  auto found = shared.find(key);
  if (found == shared.end()) {
    // Whatever inference refuses is refused here too, even if a lowering would accept it.
    check_by_inference(call, outputs);
    found = shared.emplace(key, compile_owned(model_of(call, outputs, false), options, {.memory = true})).first;
  }
  return *own.cache.insert(*found).first->second;
}

}  // namespace

void run_operator(const OperatorCall& call, std::span<Datum> outputs, const CompileOptions& options) {
  const ir::Runnable& code = find_code(call, outputs.size(), options);
  const auto is_absent = [](const Datum& input) { return !input; };
  try {
    if (std::ranges::none_of(call.inputs, is_absent)) return code.run(call.inputs, outputs);
    std::vector<Datum> present;
    std::ranges::remove_copy_if(call.inputs, std::back_inserter(present), is_absent);
    code.run(present, outputs);
  } catch (const Error&) {
    // A mistake in the shapes is reported in the same words as in a trace.
    check_by_inference(call, outputs.size());
    throw;
  }
}

}  // namespace clew::engine
