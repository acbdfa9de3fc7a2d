// The strings and maps at the ports of a classical model. Generated code sees only numbers, and the host converts.
#pragma once

#include <functional>
#include <memory>

#include "ir/runnable.h"
#include "ir/session.h"
#include "passes/strings.h"
#include "passes/zip_maps.h"

namespace clew::engine {

class Labels {
 public:
  /// Rewrites the model to take and give numbers where it can. Its last `states` inputs and outputs stay as they are.
  explicit Labels(ir::Model& model, size_t states = 0);

  bool empty() const { return strings_.inputs.empty() && strings_.outputs.empty() && maps_.empty(); }
  const passes::NumberedStrings& strings() const { return strings_; }
  const std::vector<passes::ZipMap>& maps() const { return maps_; }
  void check_has_no_strings() const;

  /// A call's inputs as the rewritten model takes them. Those that are left out stay so.
  std::vector<Datum> numbered(std::span<const Datum> inputs) const;
  /// A call of the model as it was, by way of one of the rewritten model.
  void run(std::span<const Datum> inputs, std::span<Datum> outputs,
           const std::function<void(std::span<const Datum>)>& run_on_numbers) const;

 private:
  struct Lookup;
  struct Strangers;

  std::vector<Datum> numbered(std::span<const Datum> inputs, Strangers& strangers) const;

  std::vector<passes::ZipMap> maps_;
  passes::NumberedStrings strings_;
  std::shared_ptr<const Lookup> lookup_;
};

/// The code of the rewritten model, with the ports that the model had.
std::shared_ptr<const ir::Runnable> with_labels(std::shared_ptr<const ir::Runnable> code, Labels labels);
std::unique_ptr<ir::Session> with_labels(std::unique_ptr<ir::Session> session, Labels labels);

}  // namespace clew::engine
