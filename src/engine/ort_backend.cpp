#include "engine/ort_backend.h"

#include <boost/scope/scope_exit.hpp>
#include <cfenv>

#include "native/runtime/pool.h"
#include "ort/ort.h"
#include "os/cpu_quota.h"
#include "os/locks.h"

namespace clew::engine {
namespace {

class BusyOnOrt final : public ir::Runnable {
 public:
  explicit BusyOnOrt(std::shared_ptr<const ir::Runnable> session) : session_(std::move(session)) {}
  ~BusyOnOrt() override {
    const os::Busy busy;
    session_.reset();
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) const override {
    const os::Busy busy;
    // ONNX Runtime's own threads are in the default mode, and each element must come out the same on any thread.
    femode_t callers_mode;
    fegetmode(&callers_mode);
    const boost::scope::scope_exit restore([&] { fesetmode(&callers_mode); });
    fesetmode(FE_DFL_MODE);
    session_->run(inputs, outputs);
  }
  std::string explain() const override { return session_->explain(); }

 private:
  std::shared_ptr<const ir::Runnable> session_;
};

}  // namespace

std::shared_ptr<const ir::Runnable> compile_for_ort(const ir::Model& model, CompileOptions options) {
  // Left to itself, ONNX Runtime counts the machine's cores.
  if (options.threads == 0 && os::cpu_quota()) options.threads = native::available_cores();
  return std::make_shared<BusyOnOrt>(ort::compile(model, options));
}

}  // namespace clew::engine
