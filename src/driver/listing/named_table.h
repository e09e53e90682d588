#pragma once

#include <unkern/table.h>

namespace unkern::listing {

/// For an architecture that the user has named: the table in `file`, which must be for it, or with
/// no file the built-in one. Either may be empty. Throws Error.
Table named_table(std::string_view arch, const std::filesystem::path& file);

}  // namespace unkern::listing
