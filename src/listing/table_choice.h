// Which table decodes an image.
#pragma once

#include <map>
#include <string>

#include <unkern/disassemble.h>

namespace unkern::listing {

/// Throws Error if the options give a table that fits none of the binary's images.
void check_table_is_of_use(const Binary& binary, const DecodeOptions& options);

/// The given table if it fits, or else the built-in one. Throws input::Unsupported.
Table choose_table(const std::optional<Table>& given, const std::string& arch);

/// One thread's printers or verifiers. They cache what they decode, so each is kept for reuse.
template <typename Engine>
class Engines {
 public:
  explicit Engines(const DecodeOptions& options) : options_(options) {}

  Engine& of(const Module& module) {
    const std::string& arch = module.arch();
    auto found = by_arch_.find(arch);
    if (found == by_arch_.end())
      found = by_arch_.emplace(arch, choose_table(options_.table, arch)).first;
    return found->second;
  }

 private:
  const DecodeOptions& options_;
  std::map<std::string, Engine> by_arch_;
};

/// Says why there is no table for it.
[[noreturn]] void refuse_arch(std::string_view arch);

}  // namespace unkern::listing
