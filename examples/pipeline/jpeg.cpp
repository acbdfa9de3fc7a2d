#include "jpeg.h"

#include <turbojpeg.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "support/text.h"

namespace pipeline {

clew::Tensor<uint8_t> read_jpeg(const std::string& path) {
  const std::string file = example::read_bytes(path);
  const std::vector<uint8_t> bytes(file.begin(), file.end());

  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto check = [&](int status) {
    if (status != 0) throw std::runtime_error(path + ": " + tj3GetErrorStr(decoder.get()));
  };
  check(tj3DecompressHeader(decoder.get(), bytes.data(), bytes.size()));
  if (tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT) < 0) throw std::runtime_error(path + ": it ends before its image");
  auto image = clew::Tensor<uint8_t>::zeros(
      {tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT), tj3Get(decoder.get(), TJPARAM_JPEGWIDTH), 3});
  check(tj3Decompress8(decoder.get(), bytes.data(), bytes.size(), image.mutable_values().data(), 0, TJPF_RGB));
  return image;
}

}  // namespace pipeline
