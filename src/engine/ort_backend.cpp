#include "engine/ort_backend.h"

#include "native/runtime/parallel.h"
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
