// A model in an ONNX Runtime session.
#include <fmt/ranges.h>

#include <atomic>
#include <boost/container/small_vector.hpp>

#include "formats/onnx.h"
#include "ir/signature.h"
#include "ort/adapt.h"
#include "ort/effects.h"
#include "ort/options.h"
#include "ort/ort.h"
#include "ort/seeds.h"
#include "ort/values.h"
#include "os/locks.h"
#include "os/shelter.h"
#include "types/fail.h"

namespace clew::ort {
namespace {

template <class T>
using Few = boost::container::small_vector<T, 8>;

/// An input or output.
struct Port {
  std::string name;
  Type type;
  bool may_be_left_out = false;
};

Datum with_spare_item(const Datum& sequence, Type element) {
  std::vector<Datum> items(sequence.items().begin(), sequence.items().end());
  items.emplace_back(Array::allocate(element.dtype(), std::array{int64_t{0}}));
  return Datum::sequence(element, std::move(items));
}

class Session final : public ir::Runnable {
 public:
  /// From a model that has been adapted.
  Session(const ir::Model& model, const CompileOptions& options) : Session(options) {
    formats::DetachedModel detached = formats::serialize_detached(with_fresh_seeds(model));
    describe_ports(model, detached.input_names, detached.output_names);
    passes_spare_items_ = true;

    const auto settings = session_options(library_, options);
    if (calls_back(model)) effects_.emplace(library_, settings.get());
    // Many sessions may take turns with native code, from which their idle threads would take cores.
    library_.check(api_.AddSessionConfigEntry(settings.get(), "session.force_spinning_stop", "1"));
    std::vector<const char*> names;
    std::vector<const OrtValue*> values;
    for (const auto& [name, array] : detached.weights) {
      names.push_back(name.c_str());
      values.push_back(weights_.emplace_back(array, to_value(library_, array)).second.get());
    }
    if (!names.empty()) {
      library_.check(api_.AddExternalInitializers(settings.get(), names.data(), values.data(), names.size()));
    }
    session_ = library_.make(api_.ReleaseSession, api_.CreateSessionFromArray, library_.environment,
                             detached.bytes.data(), detached.bytes.size(), settings.get());
    // These come in libraries of their own.
    if (!options.ort.providers.empty() || !options.ort.operator_libraries.empty()) os::guard_statics();
  }

  /// From a file.
  Session(const std::filesystem::path& path, const ir::Model& model, const CompileOptions& options) : Session(options) {
    std::vector<std::string> input_names;
    for (const ir::Value* input : model.graph->inputs) input_names.push_back(input->name);
    describe_ports(model, input_names, model.output_names);
    const auto settings = session_options(library_, options);
    session_ =
        library_.make(api_.ReleaseSession, api_.CreateSession, library_.environment, path.c_str(), settings.get());
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) const override {
    if (inputs.size() != inputs_.size()) {
      fail("the model takes {} inputs, but {} were given", inputs_.size(), inputs.size());
    }
    ensure(outputs.size() + (effects_ ? 1 : 0) == outputs_.size(), "a call has room for each output");
    Few<Datum> padded;
    Few<Owned<OrtValue>> held;
    Few<const char*> names;
    Few<const OrtValue*> arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = inputs_[i];
      const Datum* input = &inputs[i];
      if (!*input && port.may_be_left_out) continue;
      ir::check_input(port.name, port.type, *input);
      if (passes_spare_items_ && takes_spare_item(port.type)) {
        input = &padded.emplace_back(with_spare_item(*input, port.type.element()));
      }
      if (!held.emplace_back(to_value(library_, *input))) continue;
      names.push_back(port.name.c_str());
      arguments.push_back(held.back().get());
    }
    if (outputs_.empty()) return;

    Few<OrtValue*> results(outputs_.size(), nullptr);
    library_.check(api_.Run(session_.get(), nullptr, names.data(), arguments.data(), arguments.size(),
                            output_names_.data(), results.size(), results.data()));
    const size_t first = held.size();
    for (OrtValue* result : results) held.emplace_back(result, api_.ReleaseValue);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = to_datum(library_, std::move(held[first + i]), outputs_[i].type, inputs);
    }
  }

  /// None unless it is a tensor.
  Type output_type(size_t output) const {
    const auto info = library_.make(api_.ReleaseTypeInfo, api_.SessionGetOutputTypeInfo, session_.get(), output);
    const OrtTensorTypeAndShapeInfo* tensor = nullptr;
    library_.check(api_.CastTypeInfoToTensorInfo(info.get(), &tensor));
    if (!tensor) return {};
    ONNXTensorElementDataType element{};
    library_.check(api_.GetTensorElementType(tensor, &element));
    size_t rank = 0;
    library_.check(api_.GetDimensionsCount(tensor, &rank));
    // A scalar cannot be told from a tensor of unknown rank.
    const Type any = Type::tensor(static_cast<DType>(element));
    return rank == 0 ? any : Type::tensor(any.element(), std::vector<Dim>(rank));
  }

  std::string explain() const override { return explanation_; }

 private:
  explicit Session(const CompileOptions& options) : library_(Library::at(options.ort.library)), api_(*library_.api) {
    std::vector<std::string> names;
    names.reserve(options.ort.providers.size() + 1);
    for (const Provider& provider : options.ort.providers) names.push_back(provider.name);
    if (names.empty() || names.back() != "CPU") names.emplace_back("CPU");
    explanation_ = fmt::format("The whole model runs on ONNX Runtime {} ({}), with its rewrites {}.\n",
                               library_.version, fmt::join(names, ", "), options.ort.optimize ? "on" : "off");
  }

  void describe_ports(const ir::Model& model, const std::vector<std::string>& input_names,
                      const std::vector<std::string>& output_names) {
    for (size_t i = 0; i < input_names.size(); ++i) {
      const ir::Value& input = *model.graph->inputs[i];
      inputs_.push_back({input_names[i], input.type, input.default_value || input.type.kind() == Type::Kind::optional});
    }
    for (size_t i = 0; i < output_names.size(); ++i)
      outputs_.push_back({output_names[i], model.graph->outputs[i]->type});
    for (const Port& output : outputs_) output_names_.push_back(output.name.c_str());
  }

  const Library& library_;
  const OrtApi& api_;
  std::string explanation_;
  std::vector<Port> inputs_, outputs_;
  std::vector<const char*> output_names_;
  bool passes_spare_items_ = false;
  /// Before the session, which may read them until it ends.
  std::vector<std::pair<Array, Owned<OrtValue>>> weights_;
  std::optional<EffectOperator> effects_;
  Owned<OrtSession> session_{nullptr, nullptr};
};

/// A forked child has none of a session's threads, and their locks may be held for ever. It would also repeat its
/// parent's random numbers. So it opens a session of its own, and neither uses nor frees the one that it inherited.
class SessionPerProcess final : public ir::Runnable {
 public:
  SessionPerProcess(ir::Model adapted, const CompileOptions& options)
      : model_(std::move(adapted)), options_(options), session_(new Session(model_, options_)) {}
  ~SessionPerProcess() override {
    if (opened_after_ == os::forks()) delete session_;
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) const override { own().run(inputs, outputs); }
  std::string explain() const override { return session_.load()->explain(); }

 private:
  const Session& own() const {
    if (opened_after_ == os::forks()) return *session_;
    const std::scoped_lock lock(opening_);
    if (opened_after_ != os::forks()) {
      os::run_sheltered([&] { session_ = new Session(model_, options_); });
      opened_after_ = os::forks();
    }
    return *session_;
  }

  ir::Model model_;
  CompileOptions options_;
  mutable std::atomic<const Session*> session_;
  mutable std::atomic<uint64_t> opened_after_ = os::forks();
  mutable os::Mutex opening_;
};

}  // namespace

std::shared_ptr<const ir::Runnable> compile(const ir::Model& model, const CompileOptions& options) {
  ir::Model adapted = adapt(model);
  if (options.threads == 1 && !lacks_seeds(adapted)) return std::make_shared<Session>(adapted, options);
  return std::make_shared<SessionPerProcess>(std::move(adapted), options);
}

void find_output_types(ir::Model& model, const CompileOptions& options) {
  try {
    const Session session(adapt(model), options);
    for (size_t i = 0; i < model.graph->outputs.size(); ++i) {
      Type& type = model.graph->outputs[i]->type;
      if (!type || (type.is_tensor() && !type.has_rank())) type = session.output_type(i);
    }
  } catch (const Error&) {
    // Compiling the model reports this, with the node's name.
    return;
  }
}

std::shared_ptr<const ir::Runnable> open(const std::filesystem::path& path, const ir::Model& model,
                                         const CompileOptions& options) {
  return std::make_shared<Session>(path, model, options);
}

}  // namespace clew::ort
