#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/descriptor.h"

namespace unkern::base {

/// The bytes of a file: mapped if it is a regular one, read to its end otherwise.
class InputFile {
 public:
  /// "-" is standard input. Throws Error.
  explicit InputFile(const std::filesystem::path& path);
  InputFile(std::vector<std::uint8_t> content, std::string name);

  Bytes bytes() const {
    return mapping_ ? Bytes(mapping_.get(), mapping_.get_deleter().size) : content_;
  }

  /// The open file, if the bytes are a mapping of it; otherwise -1.
  int descriptor() const { return file_.get(); }

  /// The permissions, if it is a regular file.
  std::optional<unsigned> mode() const { return mode_; }

  /// What messages call the file; safe to print.
  const std::string& name() const { return name_; }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::uint8_t* start) const;
  };

  std::string name_;
  std::optional<unsigned> mode_;
  Descriptor file_;
  std::unique_ptr<std::uint8_t, Unmap> mapping_{nullptr, Unmap{0}};
  std::vector<std::uint8_t> content_;
};

}  // namespace unkern::base
