// Which target an image or a listing is for. This folder's own files are the only code that tells
// the vendors apart, besides compat/.

#pragma once

#include "ir/target.h"

namespace unkern::target {

/// The given table if it fits, or else the built-in one. Throws Unsupported, or Error for an image
/// that does not say its processor.
Table choose_table(const std::optional<Table>& given, const std::string& arch);

/// For a `.target` line. One table serves all the settings of a processor's features.
std::optional<Table> built_in_table(std::string_view arch);

/// Throws Error if a table is given that fits none of the binary's images.
void check_table_is_of_use(std::string_view file, std::span<const Image> images,
                           const std::optional<Table>& table);

/// With no table, it is for an image that does not say its processor.
std::shared_ptr<ir::Target> make_target(const std::optional<Table>& table);

/// One thread's.
class Targets {
 public:
  /// `given` replaces the built-in table of its architecture.
  explicit Targets(std::optional<Table> given = {}) : given_(std::move(given)) {}

  /// Throws Unsupported.
  ir::Target& of(const Module& module);
  const std::shared_ptr<ir::Target>& of(const std::optional<Table>& table);

  ir::Function lift(const Module& module, const Kernel& kernel) {
    return of(module).lift({module, kernel});
  }

 private:
  std::optional<Table> given_;
  std::map<std::string, ir::Target*, std::less<>> by_arch_;
  std::map<std::string_view, std::shared_ptr<ir::Target>> by_table_;
};

}  // namespace unkern::target
