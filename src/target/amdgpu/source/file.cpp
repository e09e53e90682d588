#include "target/amdgpu/source/file.h"

#include "target/amdgpu/code_object/linker.h"
#include "target/amdgpu/code_object/needs.h"
#include "target/amdgpu/listing/dialect.h"
#include "target/amdgpu/listing/function_info.h"

namespace unkern::amdgpu::source {
namespace {

// The first operand that only the function's own file can fill in.
const char* find_inseparable(const File& file, const ir::Function& function) {
  const FunctionInfo& info = info_of(function);
  for (const SymbolReference& reference : info.references) {
    const auto* name = std::get_if<std::string>(&reference.symbol.value);
    const bool is_branch = reference.field.kind == Field::Kind::kBranch;
    if (name == nullptr || is_temporary(*name) || file.scope.symbols.find(*name) != nullptr ||
        !(is_branch || is_distance(reference.type)))
      return reference.symbol.at;
  }
  return info.postponed.empty() ? nullptr : info.postponed[0].text.data();
}

}  // namespace

File::File(const SymbolTable& table, TargetId id)
    : target(std::move(id)), scope{table, dialect_of(target.processor).functions} {}

const Symbol* File::find_symbol(std::string_view name) const {
  const auto found = symbol_indices.find(name);
  return found != symbol_indices.end() ? &symbols[found->second] : nullptr;
}

void File::settle(std::span<ir::Function> functions,
                  const std::function<void(ir::Function&)>& read_again) {
  std::vector<std::uint64_t> ends(sections.size());
  for (const Piece& piece : pieces) {
    std::uint64_t& end = ends[piece.section];
    end += piece.alignment.padding_at(end) + piece.bytes.size();
    if (piece.function == kNone) continue;
    ir::Function& function = functions[piece.function];
    surroundings[piece.function]->start = end;
    if (end % info_of(function).alignment != 0) read_again(function);
    end += function.code.size();
  }
  const auto counts = [](const ir::Function& one) { return info_of(one).reads_counters; };
  if (std::ranges::any_of(functions, counts)) settle_counters(functions, read_again);
}

// llvm-mc's counters rise with each instruction of the file, until a line sets them.
void File::settle_counters(std::span<ir::Function> functions,
                           const std::function<void(ir::Function&)>& read_again) {
  gcn::RegisterCounts counted;
  auto reset = resets.begin();
  auto function = functions.begin();
  const auto reset_before = [&](const char* line) {
    for (; reset != resets.end() && reset->at < line; ++reset)
      (reset->is_vector ? counted.vgprs : counted.sgprs) = reset->count;
  };
  for (const Descriptor& descriptor : descriptors) {
    for (; function != functions.end() && function->at < descriptor.lines.at; ++function) {
      reset_before(std::min(function->lines.end(), descriptor.lines.at));
      const gcn::RegisterCounts own = needs_of(*function).registers;
      counted.vgprs = std::max(counted.vgprs, own.vgprs);
      counted.sgprs = std::max(counted.sgprs, own.sgprs);
    }
    reset_before(descriptor.lines.at);
    if (descriptor.function == kNone || !info_of(functions[descriptor.function]).reads_counters)
      continue;
    const gcn::RegisterCounts own = needs_of(functions[descriptor.function]).registers;
    surroundings[descriptor.function]->counted = counted;
    if (counted.vgprs > own.vgprs || counted.sgprs > own.sgprs)
      read_again(functions[descriptor.function]);
  }
}

const char* File::find_data(std::span<const ir::Function> functions) const {
  if (first_data != nullptr) return first_data;
  for (const ir::Function& function : functions) {
    if (const char* operand = find_inseparable(*this, function)) return operand;
  }
  return nullptr;
}

void File::check_apart(std::span<const ir::Function> functions, Faults& faults) const {
  for (const ir::Function& function : functions) {
    if (const char* operand = find_inseparable(*this, function))
      faults.list.push_back(
          {operand,
           "this needs the rest of its file, which cannot replace an image that has other kernels",
           {"compile all of that image's source, or edit what `unkern dis` prints"}});
  }
}

}  // namespace unkern::amdgpu::source
