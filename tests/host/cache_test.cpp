// What the cache on disk gives back is what it was given, for as long as a program uses it.
#include "clew/clew.h"
#include "clew/stream.h"
#include "formats/onnx.h"
#include "native/cache/archive.h"
#include "support/errors.h"
#include "support/folder.h"

namespace clew::test {
namespace {

namespace fs = std::filesystem;
using Floats = Tensor<float>;
using native::Archive;

class DiskCache : public testing::Test {
 public:
  DiskCache() {
    if (const char* usual = std::getenv("CLEW_CACHE_DIR")) usual_ = usual;
    setenv("CLEW_CACHE_DIR", (folder / "cache").c_str(), 1);
  }
  ~DiskCache() override { usual_ ? setenv("CLEW_CACHE_DIR", usual_->c_str(), 1) : unsetenv("CLEW_CACHE_DIR"); }

  Folder folder;

 private:
  std::optional<std::string> usual_;
};

TEST_F(DiskCache, GivesBackEachOfTheStandardModelsWhole) {
  int count = 0;
  for (const auto& each : fs::directory_iterator(fs::path(CLEW_ONNX_TEST_DATA) / "node")) {
    SCOPED_TRACE(each.path());
    const ir::Model model = formats::read_model(each.path() / "model.onnx");
    const native::Digest key = Archive::key_of(model);
    Archive::keep(key, model);
    const std::optional<ir::Model> kept = Archive::find<ir::Model>(key);
    ASSERT_TRUE(kept);
    EXPECT_EQ(formats::serialize_model(kept.value()), formats::serialize_model(model));
    EXPECT_EQ(Archive::key_of(kept.value()), key);
    ++count;
  }
  EXPECT_GT(count, 1000);
}

TEST_F(DiskCache, MayBeDeletedWhileItsModelsAreInUse) {
  const Floats weights = Floats::full({512, 600}, 2), x = Floats::full({3, 512}, 1);
  trace([&](const Floats& a) { return op::MatMul(a, weights); }, Input<float>{"x"}).save(folder / "m.onnx");
  compile(load(folder / "m.onnx"))(x);
  const Model model = load(folder / "m.onnx");
  const Executable code = compile(model);
  code(x);

  fs::remove_all(folder / "cache");
  fs::resize_file(folder / "m.onnx", 0);
  EXPECT_EQ(Floats(code(x)).values().back(), 1024);
  EXPECT_EQ(Floats(code(Floats::full({512}, 2))).values().back(), 2048);
  EXPECT_EQ(Floats(compile(model, {.backend = Backend::ort})(x)).values().back(), 1024);
}

TEST_F(DiskCache, CodeForOtherValuesOfTheSameShapeGivesWay) {
  // The key holds the values of short lists only.
  const auto model = trace([](const Floats& x, const Tensor<int64_t>& axes) { return op::Unsqueeze(x, axes); },
                           Input<float>{"x", {2}}, Input<int64_t>{"axes", {9}});
  const Floats x = {1, 2};
  EXPECT_EQ(compile(model)(x, {0, 1, 2, 3, 4, 5, 6, 7, 8}).shape().back(), 2);
  EXPECT_EQ(compile(model)(x, {1, 2, 3, 4, 5, 6, 7, 8, 9}).shape().front(), 2);
}

TEST_F(DiskCache, TellsAStreamFromAModel) {
  const auto model = trace([](const Floats& past, const Floats& x) { return op::Concat({past, x}, {.axis = 0}); },
                           Input<float>{"x", {"n"}}, Input<float>{"y", {1}});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(compile(model)(Floats{1}, Floats{2}).size(), 2);
    Stream steps(model, {{model.outputs()[0].name, "x", Floats{1}}});
    steps(Floats{2}), steps(Floats{3});
    EXPECT_EQ(Floats(steps.state()[0]).to_vector(), std::vector<float>({1, 2, 3}));
    EXPECT_THAT(steps.explain(), testing::HasSubstr("grows in place"));
  }
}

}  // namespace
}  // namespace clew::test
