#include "cli/file_roles.h"

#include <set>

#include "support/fail.h"
#include "support/file_tree.h"
#include "support/output_file.h"
#include "support/strings.h"

namespace unkern::cli {
namespace {

/// The path of the table that this one extends, or none. Both vendors' tables say it alike.
std::optional<std::filesystem::path> extended_table(const std::filesystem::path& table) {
  if (!regular_file_at(table)) return std::nullopt;
  const InputFile file(table);
  for (std::string_view rest = as_text(file.bytes()); !rest.empty();) {
    std::string_view line = trim(take_until(rest, '\n'));
    if (take_until(line, ' ') == "extends") return table.parent_path() / trim(line);
  }
  return std::nullopt;
}

void check_against_extended_tables(std::string_view output, FileId id,
                                   const std::filesystem::path& table) {
  std::set<std::optional<FileId>> seen;
  for (auto next = extended_table(table); next; next = extended_table(*next)) {
    const auto found = regular_file_at(*next);
    if (found == id) refuse_to_overwrite(output, next->native());
    if (!seen.insert(found).second) break;
  }
}

}  // namespace

void FileRoles::check() const {
  check_against_inputs({"-", FileKind::kOther});
  std::set<std::filesystem::path> places;
  for (const Role& output : outputs_) {
    check_against_inputs(output);
    std::error_code ignored;
    if (outputs_.size() == 1 || output.path == "-" ||
        std::filesystem::is_other(output.path, ignored))
      continue;
    const auto place =
        std::filesystem::weakly_canonical("." / std::filesystem::path(output.path), ignored);
    if (!places.insert(place).second)
      fail(printable(output.path), ": two outputs would go to this one file");
  }
}

void FileRoles::check_against_inputs(const Role& output) const {
  const auto id = regular_file_at(output.path, STDOUT_FILENO);
  if (!id) return;
  for (const Role& input : inputs_) {
    if (input.kind == FileKind::kTable) check_against_extended_tables(output.path, *id, input.path);
    const auto file = file_on_disk(input.path);
    if (!file || regular_file_at(*file, STDIN_FILENO) != id) continue;
    if (input.kind != output.kind || input.kind == FileKind::kOther || is_descriptor(output.path))
      refuse_to_overwrite(output.path, input.path);
  }
}

}  // namespace unkern::cli
