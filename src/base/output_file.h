#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/input_file.h"
#include "base/rope.h"

namespace unkern::base {

/// A file that appears whole or not at all: nothing is at its path until commit().
/// Standard output ("-"), devices and pipes cannot be replaced, so they are written directly.
/// Writes are not buffered. Everything throws Error.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Of no effect where it is written directly.
  void set_mode(unsigned mode);
  void write(std::string_view data);
  /// What the rope has from `source` is copied by the kernel, or shared if the file system can.
  void write(const Rope& rope, const InputFile& source);
  void commit();

  bool is_terminal() const { return ::isatty(file_.get()) != 0; }

 private:
  void open_draft();
  void copy(Bytes bytes, const InputFile& source);

  std::string name_;              // for messages
  std::filesystem::path target_;  // empty when writing directly
  std::filesystem::path draft_;   // empty while the draft has no name
  Descriptor file_;
};

/// Writes a whole file through an OutputFile.
void write_file(const std::filesystem::path& path, std::string_view data);

}  // namespace unkern::base
