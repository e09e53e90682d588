#include "target/nvidia/listing/function_pointers.h"

#include <algorithm>
#include <set>

#include "target/nvidia/sass/moves.h"

namespace unkern::nvidia {
namespace {

std::uint64_t pointer_at(Bytes data, std::size_t offset, std::size_t size) {
  return size == 4 ? read_at<std::uint32_t>(data, offset, "a pointer")
                   : read_at<std::uint64_t>(data, offset, "a pointer");
}

bool starts_function(const sass::Code& code, std::uint64_t number) {
  return number != 0 && std::ranges::binary_search(code.symbols, number, {}, &sass::Symbol::offset);
}

bool has_one_entry(const EditableCubin& cubin) {
  std::size_t entries = 0;
  for (std::size_t i = 0; i < cubin.kernels.size(); ++i) entries += cubin.is_entry(i) ? 1 : 0;
  return entries == 1;
}

// Only the vtable of a class with virtual bases holds other positive numbers, and starts with one.
bool is_plain_vtable(std::string_view name, Bytes data, std::size_t size) {
  return name.find("_ZTV") != std::string_view::npos && data.size() > 2 * size &&
         pointer_at(data, 0, size) == 0 && pointer_at(data, size, size) == 0;
}

// A packed structure may have a pointer at any byte.
void search_variables(const EditableCubin& cubin, const sass::Code& code,
                      std::vector<FunctionPointer>& found) {
  const std::size_t size = cubin.elf.file_class().address_size();
  for (std::uint32_t symbol = 0; symbol < cubin.elf.symbols.size(); ++symbol) {
    const Bytes data = cubin.initial_value(symbol);
    const bool is_vtable = is_plain_vtable(cubin.elf.symbols[symbol].name, data, size);
    for (std::size_t at = 0; at + size <= data.size(); at += is_vtable ? size : 1) {
      const std::uint64_t number = pointer_at(data, at, size);
      if (starts_function(code, number)) found.push_back({number, symbol, at, is_vtable});
    }
  }
}

void search_moves(const isa::Table& table, sass::Roles& roles, const sass::Code& code,
                  const sass::CodeAddresses& addresses, std::vector<FunctionPointer>& found) {
  const std::set<std::size_t> called =
      sass::find_moves_into(table, roles, code, addresses.pointer_calls);
  for (const auto& [number, move] : sass::find_moves(table, code)) {
    // A call that never returns may have the next function's start as its return address.
    if (starts_function(code, number) &&
        std::ranges::count(addresses.operands, move, &sass::CodeAddresses::Operand::index) == 0)
      found.push_back({number, 0, move, called.contains(move)});
  }
}

}  // namespace

FunctionPointers find_function_pointers(const EditableCubin& cubin, const isa::Table& table,
                                        sass::Roles& roles, const sass::Code& code,
                                        const sass::CodeAddresses& addresses,
                                        const BankAddresses& bank) {
  FunctionPointers pointers;
  if (addresses.pointer_calls.empty()) return pointers;
  if (!code.symbols.empty() && !bank.has_function_table && has_one_entry(cubin)) {
    search_variables(cubin, code, pointers.found);
    search_moves(table, roles, code, addresses, pointers.found);
  }

  std::set<std::uint64_t> reached(addresses.callees.begin(), addresses.callees.end());
  for (const auto& [offset, target] : bank.targets) reached.insert(target);
  for (const sass::Symbol& function : code.symbols) {
    if (reached.contains(function.offset)) continue;
    const auto leads_there = [&](const FunctionPointer& pointer) {
      return pointer.function == function.offset;
    };
    const auto count = std::ranges::count_if(pointers.found, leads_there);
    if (count == 0) pointers.unexplained.push_back(function.offset);
    if (count == 1) std::ranges::find_if(pointers.found, leads_there)->is_certain = true;
  }
  return pointers;
}

}  // namespace unkern::nvidia
