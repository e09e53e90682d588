#include "target/targets.h"

#include "support/fail.h"
#include "target/amdgpu/code_object/target_id.h"
#include "target/amdgpu/target.h"
#include "target/arch_names.h"
#include "target/nvidia/target.h"

namespace unkern::target {
namespace {

bool is_table_for(const Table& table, std::string_view arch) {
  return base_arch(table.arch()) == base_arch(arch);
}

}  // namespace

Table choose_table(const std::optional<Table>& given, const std::string& arch) {
  if (given && is_table_for(*given, arch)) return *given;
  if (const auto table = Table::built_in(arch)) return *table;
  if (is_unsaid(arch)) amdgpu::ask_for_processor();
  throw Unsupported(concat("there is no table for ", arch));
}

std::optional<Table> built_in_table(std::string_view arch) {
  if (const auto id = amdgpu::parse_target(arch)) return Table::built_in(id->processor_name);
  return gcn::find_processor(arch) != nullptr ? std::nullopt : Table::built_in(arch);
}

void check_table_is_of_use(std::string_view file, std::span<const Image> images,
                           const std::optional<Table>& table) {
  const auto is_fit = [&](const Image& image) { return is_table_for(*table, image.arch); };
  if (table && std::ranges::none_of(images, is_fit))
    fail(file, ": the table is for ", printable(table->arch()), ", and no image is");
}

std::shared_ptr<ir::Target> make_target(const std::optional<Table>& table) {
  return table && table->gcn() == nullptr ? nvidia::make_target(*table)
                                          : amdgpu::make_target(table);
}

ir::Target& Targets::of(const Module& module) {
  const std::string& arch = module.arch();
  if (const auto known = by_arch_.find(arch); known != by_arch_.end()) return *known->second;
  const auto table = is_unsaid(arch) ? std::nullopt : std::optional(choose_table(given_, arch));
  return *by_arch_.emplace(arch, of(table).get()).first->second;
}

// The key lives in the table, which the target keeps.
const std::shared_ptr<ir::Target>& Targets::of(const std::optional<Table>& table) {
  std::shared_ptr<ir::Target>& target = by_table_[table ? table->arch() : ""];
  if (!target) target = make_target(table);
  return target;
}

}  // namespace unkern::target
