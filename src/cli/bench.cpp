#include <algorithm>
#include <array>

#include "cases.h"
#include "commands.h"
#include "engine/engine.h"
#include "inputs.h"
#include "made_up_inputs.h"
#include "native/runtime/pool.h"
#include "oracle.h"
#include "progress.h"
#include "table.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

namespace fs = std::filesystem;

/// One side of the race. Both are called through this one class, and both get their last outputs back to write into.
class Contender {
 public:
  Contender(const std::function<std::shared_ptr<const ir::Runnable>()>& prepare, size_t outputs)
      : load_(time_of([&] { code_ = prepare(); })), outputs_(outputs) {}

  /// New inputs may need code of their own, so what a call takes beyond a repeat of it counts as loading.
  void run(std::span<const Datum> inputs, std::span<Datum> outputs) {
    const Seconds first = time_of([&] { code_->run(inputs, outputs); });
    const Seconds again = time_of([&] { code_->run(inputs, outputs_); });
    load_ += std::max(first - again, Seconds());
    fallback_nodes_ = std::max(fallback_nodes_, code_->fallback_nodes());
  }
  Rival calls_on(std::span<const Datum> inputs) {
    return [this, inputs](int64_t calls) {
      for (int64_t i = 0; i < calls; ++i) code_->run(inputs, outputs_);
    };
  }

  Seconds load() const { return load_; }
  /// The most of any variant that has run.
  int fallback_nodes() const { return fallback_nodes_; }
  std::span<const Datum> last_outputs() const { return outputs_; }
  std::string explain() const { return code_->explain(); }

 private:
  std::shared_ptr<const ir::Runnable> code_;
  Seconds load_;
  std::vector<Datum> outputs_;
  int fallback_nodes_ = 0;
};

struct Settings {
  std::vector<fs::path> cases;
  /// For the bare models among the cases, as NAME=FILE.
  std::vector<std::string> inputs;
  NamedSizes pins;
  CompileOptions options;
  bool profiles = false;
  Seconds budget;
};

/// The work on one case.
class Trial {
 public:
  Trial(Result& result, const Settings& settings)
      : result_(result),
        settings_(settings),
        is_bare_(!fs::is_directory(result.path)),
        file_(is_bare_ ? result.path : model_file(result.path)),
        progress_(result.path.string()) {}

  void run() {
    progress_.begin("compiling");
    const Seconds reading = time_of([&] { model_ = load_pinned(file_, settings_.pins); });
    Contender native = compiled(settings_.options);
    progress_.begin("checking");
    const Expectations expectations = is_bare_ ? check_against_ort(native) : check_against_folder(native);
    result_.fallback_nodes = native.fallback_nodes();
    // ONNX Runtime may be the one that is wrong about a bare model, so that is still timed.
    if (!result_.passed() && !is_bare_) return;

    progress_.begin("loading in ONNX Runtime");
    std::optional<Contender> peer = open_peer(expectations);
    progress_.begin("timing");
    const DataSet& timed = expectations.first_data_set();
    std::vector rivals{native.calls_on(timed.inputs)};
    if (peer) rivals.push_back(peer->calls_on(timed.inputs));
    const std::vector<Seconds> medians = race(rivals, settings_.budget);
    // A repeated call reuses memory that the first did not, and must be right too.
    if (result_.passed()) result_.record(expectations.check(timed, native.last_outputs()));
    if (!result_.passed() && !is_bare_) return;

    result_.native = {medians[0], reading + native.load()};
    if (peer) result_.ort = {medians[1], peer->load()};
    if (settings_.profiles) result_.profile = profile(timed);
  }

 private:
  const ir::Model& model() const { return model_->ir(); }

  Contender compiled(const CompileOptions& options) const {
    return {[&] { return engine::compile(model(), options); }, model().output_names.size()};
  }

  Expectations check_against_folder(Contender& native) {
    Expectations expectations(result_.path, model(), !settings_.pins.empty());
    result_.record(expectations.check(native));
    result_.remark(expectations.remark());
    return expectations;
  }

  Expectations check_against_ort(Contender& native) {
    const ir::Graph& graph = *model().graph;
    std::vector<Datum> outputs(graph.outputs.size());
    const std::vector<Datum> inputs = make_up_inputs(graph, read_some_inputs(settings_.inputs, graph), settings_.pins,
                                                     [&](std::span<const Datum> call) { native.run(call, outputs); });
    result_.inputs = describe_call(graph, inputs);
    try {
      Expectations expectations = ask_ort(file_, model(), inputs, settings_.options);
      if (const auto fault = expectations.check(expectations.first_data_set(), outputs))
        result_.record("Clew differs from ONNX Runtime in " + *fault);
      return expectations;
    } catch (const Error& error) {
      result_.remark(fmt::format("the outputs are not checked: {}", error.what()));
      return {model(), {.inputs = inputs}, {}};
    }
  }

  std::optional<Contender> open_peer(const Expectations& expectations) {
    try {
      Contender peer([&] { return open_in_ort(file_, model(), settings_.options); }, model().output_names.size());
      if (const auto fault = expectations.check(peer))
        result_.remark((is_bare_ ? "ONNX Runtime's rewrites change " : "ONNX Runtime is wrong in ") + *fault);
      return peer;
    } catch (const Error& error) {
      if (!result_.message.ends_with(error.what())) result_.remark(fmt::format("only Clew is timed: {}", error.what()));
      return std::nullopt;
    }
  }

  /// Reading the clock slows small kernels, so the profile comes from a compilation of its own.
  std::string profile(const DataSet& data_set) {
    progress_.begin("profiling");
    CompileOptions options = settings_.options;
    options.profile = true;
    Contender timed = compiled(options);
    race(std::array{timed.calls_on(data_set.inputs)}, settings_.budget / 2);
    return timed.explain();
  }

  Result& result_;
  const Settings& settings_;
  bool is_bare_;
  fs::path file_;
  Progress progress_;
  std::optional<Model> model_;
};

/// Bare models come first, and then the cases in the folders.
void sort_subjects(const std::vector<std::string>& subjects, Settings& settings) {
  std::vector<fs::path> folders;
  for (const std::string& subject : subjects) {
    std::error_code error;
    if (fs::is_directory(subject, error)) {
      folders.emplace_back(subject);
    } else if (fs::exists(subject, error)) {
      settings.cases.emplace_back(subject);
    } else if (subject.find('=') != std::string::npos) {
      settings.inputs.push_back(subject);
    } else {
      fail("{} is not a folder or a file", subject);
    }
  }
  if (settings.cases.empty() && !settings.inputs.empty())
    fail("{} is not a folder or a file, and there is no bare model to take it as an input", settings.inputs[0]);
  for (const fs::path& folder : find_cases(folders)) settings.cases.push_back(folder);
}

}  // namespace

bool bench(const CaseArguments& arguments, CompileOptions options, double seconds_per_case) {
  // Left to themselves, the two might count cores differently.
  if (options.threads == 0) options.threads = native::available_cores();
  const bool profiles = std::exchange(options.profile, false);
  Settings settings{{}, {}, parse_pins(arguments.pins), options, profiles, Seconds(seconds_per_case)};
  sort_subjects(arguments.subjects, settings);

  std::optional<Table> table;
  if (!arguments.json) table.emplace(settings.cases, options.threads);
  std::vector<Result> results;
  for (const fs::path& path : settings.cases) {
    results.push_back(try_case(path, [&](Result& result) { Trial(result, settings).run(); }));
    if (table) table->add(results.back());
  }
  if (table) {
    table->print_means();
  } else {
    print_json(results);
  }
  return std::ranges::all_of(results, &Result::passed);
}

}  // namespace clew::cli
