// Writing several files to a folder, all of them or none.
#pragma once

#include <filesystem>

namespace clew::cli {

/// Files are written under `path()`, and reach the destination only on `commit`.
class Staging {
 public:
  explicit Staging(std::filesystem::path destination);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  const std::filesystem::path& path() const { return path_; }
  /// Moves the files in, over any of the same names, and prints where they are.
  void commit() const;

 private:
  std::filesystem::path destination_, path_;
};

}  // namespace clew::cli
