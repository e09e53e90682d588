// Fixtures, scratch folders, and editing a file's bytes to make the input that a test needs.
#pragma once

#include <elf.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "support/bytes.h"

namespace unkern::test {

/// A path from the top of the repository.
std::string source_path(std::string_view relative);
std::string fixture_path(std::string_view name);
Buffer fixture(std::string_view name);
std::string read_text(const std::filesystem::path& path);

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

/// A fresh folder, removed with all in it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(std::string_view name) const { return folder_ / name; }
  /// Returns the path.
  std::string write(std::string_view name, Bytes bytes) const;
  /// Every file below the folder, relative to it and sorted.
  std::vector<std::string> files() const;

 private:
  std::filesystem::path folder_;
};

/// Lets `change` edit the T at `offset`.
template <typename T, typename Change>
void edit(Buffer& bytes, std::size_t offset, const Change& change) {
  T value = read_at<T>(bytes, offset, "edit");
  change(value);
  std::memcpy(bytes.data() + offset, &value, sizeof value);
}

/// Where, in a 64-bit ELF file, a section's header and a symbol's entry are.
std::size_t section_header_offset(Bytes elf, std::string_view name);
std::size_t symbol_offset(Bytes elf, std::string_view name);

/// Overwrites every occurrence of `from` with `to`, padded with NULs to the same length.
void rename(Buffer& bytes, std::string_view from, std::string_view to);

/// The sm_75 cubin that plain.fatbin, lz4.fatbin and zstd.fatbin hold.
Buffer plain_cubin();

/// The same with this number for its architecture.
Buffer cubin_for(unsigned sm);

/// A static archive of these members.
Buffer archive(const std::vector<std::pair<std::string, Buffer>>& members);

}  // namespace unkern::test
