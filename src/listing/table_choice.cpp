#include "listing/table_choice.h"

#include <algorithm>

#include "input/names.h"
#include "input/walk.h"
#include "support/fail.h"
#include "target/amdgpu/code_object/target_id.h"

namespace unkern::listing {
namespace {

bool fits(const Table& table, std::string_view arch) {
  return input::base_arch(table.arch()) == input::base_arch(arch);
}

}  // namespace

void check_table_is_of_use(const Binary& binary, const DecodeOptions& options) {
  if (!options.table) return;
  const auto is_fit = [&](const Image& image) { return fits(*options.table, image.arch); };
  if (std::ranges::none_of(binary.images(), is_fit)) {
    fail(binary.name(), ": the table is for ", printable(options.table->arch()),
         ", and no image is");
  }
}

Table choose_table(const std::optional<Table>& given, const std::string& arch) {
  if (given && fits(*given, arch)) return *given;
  if (const auto table = Table::built_in(arch)) return *table;
  refuse_arch(arch);
}

void refuse_arch(std::string_view arch) {
  if (arch == amdgpu::kUnsaidProcessor)
    fail(
        "the file does not say its processor; give --arch Tahiti or the like, or to dis --gpuType");
  throw input::Unsupported(concat("there is no table for ", arch));
}

}  // namespace unkern::listing
