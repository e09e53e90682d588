#include <unkern/table.h>

#include "support/embedded.h"
#include "target/amdgpu/gcn/table.h"
#include "target/nvidia/isa/table.h"

UNKERN_EMBEDDED(nvidia_tables)
UNKERN_EMBEDDED(amdgpu_tables)

namespace unkern {
namespace {

const std::byte* nvidia_pack() { return std::as_bytes(std::span(embedded_nvidia_tables())).data(); }
const std::byte* amdgpu_pack() { return std::as_bytes(std::span(embedded_amdgpu_tables())).data(); }

}  // namespace

std::optional<Table> Table::built_in(std::string_view arch) {
  if (const gcn::Processor* processor = gcn::find_processor(arch)) {
    for (std::size_t i = 0; i < gcn::Table::count(amdgpu_pack()); ++i) {
      const gcn::Table table(amdgpu_pack(), i);
      if (&table.processor() == processor) return Table(std::make_shared<gcn::Table>(table));
    }
  }
  for (std::size_t i = 0; i < isa::Table::count(nvidia_pack()); ++i) {
    const isa::Table table(nvidia_pack(), i);
    if (table.arch() == arch) return Table(std::make_shared<isa::Table>(table));
  }
  return std::nullopt;
}

std::vector<Table> Table::all_built_in() {
  std::vector<Table> tables;
  for (std::size_t i = 0; i < isa::Table::count(nvidia_pack()); ++i) {
    tables.push_back(Table(std::make_shared<isa::Table>(nvidia_pack(), i)));
  }
  for (std::size_t i = 0; i < gcn::Table::count(amdgpu_pack()); ++i) {
    tables.push_back(Table(std::make_shared<gcn::Table>(amdgpu_pack(), i)));
  }
  return tables;
}

}  // namespace unkern
