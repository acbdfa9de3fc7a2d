// Where a model's variants come from: the cache, or else the compiler.
#pragma once

#include "ir/session.h"
#include "native/variant.h"
#include "native/variants.h"

namespace clew::native {

/// What to compile.
struct Request {
  /// Empty if there has been no call.
  std::span<const Datum> call;
  Guessing guessing;
};

/// One thread at a time may use it.
class VariantSource {
 public:
  VariantSource(ir::Model model, Host host) : model_(std::move(model)), host_(std::move(host)) {}

  const ir::Graph& graph() const { return *model_.graph; }

  /// Nothing if the cache has no answer. A key does not hold all of a call, so the code may turn out to miss it.
  std::optional<Variants::Shared> find(const Request& request, const Variants& others) const;
  /// Null if the declared types of the inputs do not say enough, and there has been no call. What the code has in
  /// common with the others, its packed weights above all, it shares with them.
  Variants::Shared compile(const Request& request, const Variants& others);
  std::unique_ptr<ir::Session> prepare(const ir::Preparation& preparation);

 private:
  void rewrite_once();
  std::optional<Digest> key_of(const Request& request) const;
  Variants::Shared load(std::optional<CompiledModel> compiled, const Variants& others,
                        std::optional<Report> profile = {}) const;

  ir::Model model_;
  Host host_;
};

}  // namespace clew::native
