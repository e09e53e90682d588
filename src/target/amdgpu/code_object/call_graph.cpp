#include "target/amdgpu/code_object/call_graph.h"

#include "target/amdgpu/code_object/jumps.h"

namespace unkern::amdgpu {

CallGraph::CallGraph(const CodeObject& object, const gcn::Table& table,
                     const std::map<std::size_t, NewCode>& codes)
    : object_(object), table_(table), codes_(codes) {
  for (std::size_t i = 0; i < object.functions.size(); ++i) {
    const auto fresh = codes.find(i);
    const bool is_absent = fresh != codes.end() && fresh->second.code.empty();
    if (object.functions[i].descriptor.empty() && !is_absent) device_functions_.insert(i);
  }
}

ScalarCode CallGraph::code_of(std::size_t index) const {
  if (const auto fresh = codes_.find(index); fresh != codes_.end())
    return {{table_, fresh->second.wave}, fresh->second.code, fresh->second.data};
  const FunctionSymbol& function = object_.functions[index];
  return {{table_, function.wave}, function.code, function.data};
}

const Needs& CallGraph::own_needs(std::size_t index) {
  const auto [known, is_new] = needs_.try_emplace(index);
  const ScalarCode code = code_of(index);
  if (is_new) known->second = needs_of(code.decoder, code.bytes, code.data);
  return known->second;
}

std::vector<std::uint64_t> CallGraph::addresses_in(std::size_t index,
                                                   const References& found) const {
  std::vector<std::uint64_t> addresses;
  const auto add_relocated = [&](const elf::Relocation& relocation) {
    const elf::Model::Symbol& symbol = object_.elf.symbols.at(relocation.symbol);
    const Reference* sum = found.find(relocation.offset);
    const std::uint64_t bias = sum != nullptr ? relocation.offset - sum->field.from : 0;
    if (object_.is_loaded(symbol.section()))
      addresses.push_back(object_.address_of(symbol) + relocation.addend - bias);
  };
  const FunctionSymbol& function = object_.functions[index];
  if (const auto fresh = codes_.find(index); fresh != codes_.end()) {
    for (const Link& link : fresh->second.links) {
      if (!link.is_own) addresses.push_back(link.target);
    }
    for (const Site& site : fresh->second.sites) add_relocated(site.relocation);
  } else {
    for (const Reference& reference : found.list) {
      if (reference.target >= function.code.size())
        addresses.push_back(function.address + reference.target);
    }
    std::ranges::for_each(function.relocations, add_relocated);
  }
  return addresses;
}

const std::set<std::size_t>& CallGraph::callees_of(std::size_t index) {
  const auto [known, is_new] = callees_.try_emplace(index, std::in_place);
  std::optional<std::set<std::size_t>>& callees = known->second;
  if (is_new && !device_functions_.empty()) {
    const ScalarCode code = code_of(index);
    References found = find_references(code.decoder, code.bytes, code.data);
    for (const std::uint64_t address : addresses_in(index, found)) {
      const FunctionSymbol* callee = object_.function_at(address);
      if (callee != nullptr && callee->descriptor.empty())
        callees.value().insert(callee - object_.functions.data());
    }
    if (own_needs(index).makes_calls && find_jumps(code, found)) callees.reset();
  }
  return callees ? *callees : device_functions_;
}

std::set<std::size_t> CallGraph::reached_from(std::size_t index) {
  std::set<std::size_t> reached;
  for (std::vector<std::size_t> open = {index}; !open.empty();) {
    const std::size_t caller = open.back();
    open.pop_back();
    for (const std::size_t callee : callees_of(caller)) {
      if (callee != index && reached.insert(callee).second) open.push_back(callee);
    }
  }
  return reached;
}

Needs CallGraph::needs_with_callees(std::size_t index) {
  Needs needs = own_needs(index);
  for (const std::size_t callee : reached_from(index)) {
    needs.add(own_needs(callee));
    needs.makes_calls = true;
  }
  return needs;
}

}  // namespace unkern::amdgpu
