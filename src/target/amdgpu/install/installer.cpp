#include "target/amdgpu/install/installer.h"

#include "support/digest.h"
#include "support/fail.h"
#include "support/rope.h"
#include "target/amdgpu/code_object/blank.h"
#include "target/amdgpu/code_object/relocation_types.h"
#include "target/amdgpu/code_object/shaders.h"
#include "target/amdgpu/install/address_checks.h"
#include "target/amdgpu/install/second_entry.h"
#include "target/amdgpu/listing/keywords.h"
#include "text/data_reader.h"

namespace unkern::amdgpu {
namespace {

Buffer copy_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

bool has_entry(const FunctionSymbol& function) {
  return !is_old_header(function.descriptor) &&
         function.metadata.entry.kind() == msgpack::Kind::kMap;
}

std::uint64_t address_of(const CodeObject& object, const ir::SymbolName& symbol) {
  if (const auto* name = std::get_if<std::string>(&symbol.value)) {
    if (const auto address = object.find_address(*name)) return *address;
  }
  const elf::Model::Symbol& found = object.elf.symbols[resolve(object, symbol)];
  if (!object.is_loaded(found.section()))
    blame(symbol.at, "this symbol has no place in the module");
  return object.address_of(found);
}

Site site_for(const CodeObject& object, const SymbolReference& reference) {
  const auto* name = std::get_if<std::string>(&reference.symbol.value);
  const std::size_t section =
      name != nullptr && !object.find_symbol(*name) ? object.elf.find(*name) : 0;
  const auto own = section != 0 ? object.section_symbol(section) : std::nullopt;
  const std::int64_t bias =
      is_relative(reference.type) ? reference.field.offset - reference.field.from : 0;
  if (reference.field.is_negated)
    blame(reference.symbol.at, "a linker cannot fill in a distance that is subtracted");
  elf::Relocation relocation{reference.field.offset, reference.type,
                             own ? *own : resolve(object, reference.symbol),
                             static_cast<std::int64_t>(reference.addend + bias)};
  if (name != nullptr && object.goes_by_section(relocation.symbol, relocation.type)) {
    const elf::Model::Symbol& local = object.elf.symbols[relocation.symbol];
    relocation.addend += static_cast<std::int64_t>(local.entry.st_value);
    relocation.symbol = object.section_symbol(local.section()).value();
  }
  return {relocation, bias, reference.symbol.at};
}

void add_reference(const CodeObject& object, const FunctionSymbol& function,
                   const SymbolReference& reference, NewCode& code) {
  const char* at = reference.symbol.at;
  const bool is_branch = reference.field.kind == Field::Kind::kBranch;
  const auto* name = std::get_if<std::string>(&reference.symbol.value);
  const bool is_label = reference.label && (object.is_linked() || !object.find_symbol(*name));
  if (!is_branch && !is_label && !object.is_linked()) {
    if (object.elf.sections[object.relocations_for(function.section)].header.sh_type == SHT_REL)
      blame(at, "this module's relocations have no addends; write a `.reloc` line");
    return code.sites.push_back(site_for(object, reference));
  }
  if (!is_branch && !is_distance(reference.type))
    blame(at, "this needs a linker; linked code takes only @rel32@lo, @rel32@hi and @rel64");
  if (is_label)
    return code.links.push_back({reference.field, *reference.label + reference.addend, at, true});
  const std::uint64_t target = address_of(object, reference.symbol) + reference.addend;
  if (is_branch && !object.is_linked() && object.section_at(target) != function.section)
    blame(at, "this is in another section, and the module is not linked yet");
  code.links.push_back({reference.field, target, at});
}

}  // namespace

std::vector<std::string_view> Installer::names() const {
  std::vector<std::string_view> all;
  for (const FunctionSymbol& function : object_.functions) all.push_back(function.name);
  return all;
}

bool Installer::install(std::size_t index, const ir::Function& listed, std::vector<Fault>& notes,
                        Faults& faults) {
  make_additions();
  notes.insert(notes.end(), listed.notes.begin(), listed.notes.end());
  const FunctionSymbol& function = object_.functions[index];
  const FunctionInfo& own = info_of(listed);
  table_ = listed.table;
  NewCode& code = codes_[index] = {.code = own.code, .data = own.data, .wave = own.wave};
  for (const SymbolReference& reference : own.references)
    faults.attempt([&] { add_reference(object_, function, reference, code); });
  faults.attempt([&] {
    if (own.code.empty()) blame(listed.at, "this kernel has no code");
    for (const ir::Relocation& relocation : listed.relocations) {
      if (object_.is_linked()) blame(relocation.symbol.at, "linked code has no relocations");
      if (relocation.offset >= own.code.size())
        blame(relocation.symbol.at, "this lies behind the code");
      code.sites.push_back({resolve(object_, relocation), {}, relocation.symbol.at});
    }
    take_launch(index, listed, notes);
  });
  const bool edited = is_edited(index, listed);
  installed_[index] = {&listed, &notes, &faults, edited, launches_.contains(index)};
  if (edited && base_of(index) != ir::Base::kBlank) code.map = map_code(function, listed);
  info_of(listed).risks.clear();
  if (edited) faults.attempt([&] { check_edited_addresses(edit_of(index, listed), code); });
  if (edited || launches_.contains(index))
    faults.attempt([&] { check_second_entry(edit_of(index, listed)); });
  return edited;
}

// It is not, if it would be the old code were nothing else to move.
bool Installer::is_edited(std::size_t index, const ir::Function& listed) const {
  const FunctionSymbol& function = object_.functions[index];
  if (base_of(index) == ir::Base::kBlank || listed.code.size() != function.code.size()) return true;
  const Buffer linked =
      codes_.at(index).links.empty() ? Buffer() : link_in_place(object_, index, listed);
  const Bytes bytes = linked.empty() ? listed.code : linked;
  if (base_ == ir::Base::kOldCode) return !std::ranges::equal(bytes, function.code);
  return !listed.origin || listed.origin->digest != digest_of(bytes);
}

// An anchor tells of the code that it was printed from, which a file may no longer hold.
CodeMap Installer::map_code(const FunctionSymbol& function, const ir::Function& listed) const {
  CodeMap map(function.code.size(), listed.code.size());
  for (const std::uint32_t index : function.inner_symbols) {
    const elf::Model::Symbol& symbol = object_.elf.symbols[index];
    if (const auto label = listed.symbols.find(symbol.name); label != listed.symbols.end())
      map.add_label(object_.address_of(symbol) - function.address, label->second);
  }
  if (base_ == ir::Base::kSkeleton ||
      (listed.origin && listed.origin->digest == digest_of(function.code))) {
    for (const auto& [old_offset, new_offset] : listed.anchors)
      map.add_label(old_offset, new_offset);
  }
  if (base_ == ir::Base::kOldCode)
    map.add_matches(decoder(function.wave), function.code, listed.code);
  return map;
}

Edit Installer::edit_of(std::size_t index, const ir::Function& listed) const {
  return {listed, object_.functions[index], base_of(index), decoder(info_of(listed).wave)};
}

Launch& Installer::launch_of(std::size_t index) {
  const FunctionSymbol& function = object_.functions[index];
  return launches_
      .try_emplace(index, object_.target, copy_of(function.descriptor),
                   has_entry(function) ? copy_of(function.metadata.entry.bytes()) : Buffer())
      .first->second;
}

void Installer::take_launch(std::size_t index, const ir::Function& listed,
                            std::vector<Fault>& notes) {
  const FunctionSymbol& function = object_.functions[index];
  const auto& descriptor = info_of(listed).descriptor;
  const auto& metadata = info_of(listed).metadata;
  if (descriptor && descriptor->bytes.size() != function.descriptor.size()) {
    blame(descriptor->at, function.descriptor.empty()
                              ? "in its module, this function is no kernel"
                              : "its module has the other kind of descriptor");
  }
  if (metadata && !has_entry(function))
    blame(metadata->at, "its module has no such metadata for it");
  if (base_of(index) == ir::Base::kBlank || (!descriptor && !metadata)) return;

  Buffer bytes = copy_of(descriptor ? descriptor->bytes : function.descriptor);
  if (descriptor && !is_old_header(bytes))
    kEntryOffset.set(bytes, kEntryOffset.get(bytes) + object_.entry_offset(function));
  const bool is_changed = !std::ranges::equal(bytes, function.descriptor);
  if (!is_changed &&
      (!metadata || std::ranges::equal(metadata->value, function.metadata.entry.bytes())))
    return;
  Launch& launch = launch_of(index);
  launch = {object_.target, std::move(bytes),
            metadata ? metadata->value : copy_of(launch.metadata())};
  if (is_changed && launch.enable_scratch(function.descriptor))
    notes.push_back(
        {descriptor->at, "it now has scratch, so .amdhsa_enable_private_segment is set"});
  if (is_changed) launch.follow_descriptor(function.descriptor, descriptor->counts);
  if (metadata) launch.complete(function.name, descriptor ? descriptor->counts : function.counts());
}

// Calls through pointers cannot be told apart, so any kernel that makes a call may reach a
// function.
void Installer::raise_registers(std::size_t index, const Entry& installed, CallGraph& before,
                                CallGraph& now) {
  const FunctionSymbol& function = object_.functions[index];
  const Needs needs = now.needs_with_callees(index);
  const bool has_old_code = base_of(index) == ir::Base::kOldCode;
  if (has_old_code && !installed.has_new_launch && before.needs_with_callees(index).covers(needs))
    return;
  gcn::RegisterCounts counts = needs.registers;
  counts.names_vcc |= needs.makes_calls;
  // A shader ends the wave, so one that jumps through registers may be returning.
  const ShaderNeeds as_shader{counts, needs.makes_calls,
                              has_old_code ? before.own_needs(index).registers.vgprs : 0,
                              info_of(*installed.listed).stated_wave};
  const auto raise = [&](std::size_t kernel) {
    const std::string name = quote_name(object_.functions[kernel].name);
    try {
      // A kernel for Mesa has its counts both in a header and where a shader has them.
      std::string risen = kernel == index ? raise_shader(object_, index, as_shader) : "";
      if (!object_.functions[kernel].descriptor.empty())
        risen = launch_of(kernel).raise(counts, kernel == index && !needs.makes_calls);
      if (!risen.empty())
        installed.notes->push_back(
            {installed.listed->at, concat(name, " needs more registers: ", risen)});
    } catch (const Error& error) {
      blame(installed.listed->at, name, ": ", error.what());
    }
  };
  raise(index);
  // Only edited code knows of an added function, and counts it among its callees.
  if (base_of(index) != base_) return;
  for (std::size_t i = 0; i < object_.functions.size() && function.descriptor.empty(); ++i) {
    if (!object_.functions[i].descriptor.empty() && now.own_needs(i).makes_calls) raise(i);
  }
}

void Installer::write_metadata() {
  std::map<std::size_t, Splices> sections;
  for (std::size_t n = 0; n < object_.metadata_notes.size(); ++n) {
    const Note& note = object_.metadata_notes[n];
    Splices entries(note.content);
    std::string text(note.kind == kTextMetadataNote ? as_text(note.content) : "");
    for (const auto& [index, launch] : launches_) {
      const FunctionSymbol& function = object_.functions[index];
      const Bytes old = function.metadata.entry.bytes();
      if (is_old_header(function.descriptor)) {
        if (!std::ranges::equal(function.descriptor, launch.descriptor()))
          text = with_counts(text, function.name, launch.descriptor());
      } else if (has_entry(function) && function.metadata_note == n && note.kind == kMetadataNote) {
        entries.replace(old.data() - note.content.data(), old.size(), Rope(launch.metadata()));
      }
    }
    const Buffer content = text.empty() ? entries.apply().flatten() : copy_of(as_bytes(text));
    if (std::ranges::equal(content, note.content)) continue;
    sections.try_emplace(note.section, object_.elf.sections[note.section].content.bytes())
        .first->second.replace(note.offset, note.size, Rope(make_note(note.kind, content)));
  }
  for (const auto& [section, splices] : sections)
    object_.elf.sections[section].content = elf::Content(splices.apply().flatten());
}

void Installer::write_launches() {
  write_metadata();
  for (const auto& [index, launch] : launches_) {
    const FunctionSymbol& function = object_.functions[index];
    if (std::ranges::equal(function.descriptor, launch.descriptor())) continue;
    const std::uint64_t offset =
        function.descriptor_address - object_.address_of(function.descriptor_section);
    Buffer& bytes = object_.elf.sections[function.descriptor_section].content.edit();
    slice(bytes, offset, launch.descriptor().size(), "descriptor");
    std::ranges::copy(launch.descriptor(), bytes.data() + offset);
  }
}

ir::Installed Installer::finish(std::uint64_t /*original*/) && {
  if (codes_.empty()) return {elf::write(std::move(object_.elf), object_.spacing())};
  if (!table_) table_ = Table::built_in(arch());
  if (!table_) fail("there is no table for ", arch());
  const gcn::Table& table = *table_->gcn();
  std::map<std::size_t, NewCode> absent;
  for (const auto& [index, installed] : installed_) {
    if (base_of(index) != base_) absent[index] = {};
  }
  CallGraph before(object_, table, absent);
  CallGraph now(object_, table, codes_);
  // A kernel whose descriptor or metadata was edited must still have room for its code.
  for (const auto& entry : installed_) {
    const std::size_t index = entry.first;
    const Entry& installed = entry.second;
    if (!installed.is_edited && !installed.has_new_launch) continue;
    installed.faults->attempt([&] { raise_registers(index, installed, before, now); });
    if (!installed.faults->list.empty()) return {};
  }
  write_launches();

  const auto is_edited = [](const auto& entry) { return entry.second.is_edited; };
  const bool has_grown = !new_names_.empty() || codes_.size() != installed_.size();
  if (has_grown || !launches_.empty() || std::ranges::any_of(installed_, is_edited)) {
    for (const auto& [index, installed] : installed_) {
      if (!installed.is_edited)
        keep_addresses(edit_of(index, *installed.listed), codes_[index], *installed.notes);
    }
  }
  try {
    return {relink(std::move(object_), table, codes_)};
  } catch (Fault& fault) {
    const auto is_blamed = [&](const auto& part) { return part.at == fault.at; };
    for (const auto& [index, code] : codes_) {
      if (code.fixed != fault.at && code.numbered != fault.at &&
          std::ranges::none_of(code.links, is_blamed) &&
          std::ranges::none_of(code.sites, is_blamed))
        continue;
      installed_[index].faults->list.push_back(std::move(fault));
      break;
    }
    return {};
  }
}

Buffer link_in_place(const CodeObject& object, std::size_t index, const ir::Function& listed) {
  const FunctionSymbol& function = object.functions[index];
  NewCode code;
  Faults ignored;
  for (const SymbolReference& reference : info_of(listed).references) {
    // What the edit adds is not there yet, and to word that fault would take a search of all names.
    const auto* name = std::get_if<std::string>(&reference.symbol.value);
    if (name == nullptr || reference.label || object.find_address(*name))
      ignored.attempt([&] { add_reference(object, function, reference, code); });
  }
  Buffer bytes = info_of(listed).code;
  for (const Link& link : code.links)
    std::ignore = link.field.write(bytes, link.target - (link.is_own ? 0 : function.address));
  return bytes;
}

BlankVariable blank_variable(const ir::Variable& variable) {
  return {variable.name, variable.space == ir::Variable::Space::kConstant, variable.size,
          variable.alignment, variable.data};
}

BlankFunction blank_function(const TargetId& target, const ir::Function& listed) {
  const FunctionInfo& own = info_of(listed);
  if (own.code.empty()) blame(listed.at, "this kernel has no code");
  BlankFunction function{listed.name.value(), own.code.size()};
  if (!own.descriptor) return function;
  if (is_old_header(own.descriptor->bytes))
    blame(own.descriptor->at, "a new kernel or code object needs an `.amdhsa_kernel` block");
  Launch& launch = function.launch.emplace(target, own.descriptor->bytes,
                                           own.metadata ? own.metadata->value : Buffer());
  launch.size_arguments();
  launch.complete(function.name, own.descriptor->counts);
  return function;
}

CodeObject blank_for_functions(std::span<const ir::Function> kernels, Faults& faults) {
  const TargetId target = parse_target(kernels[0].arch).value();
  std::optional<unsigned> version;
  std::vector<BlankFunction> functions;
  std::vector<BlankVariable> variables;
  std::set<std::string_view> declared;
  for (const ir::Function& kernel : kernels) {
    const FunctionInfo& own = info_of(kernel);
    // What is wrong with a variable is found when it is declared to the installer.
    for (const ir::Variable& variable : kernel.variables) {
      if (declared.insert(variable.name).second && variable.size <= elf::kLargestImage)
        variables.push_back(blank_variable(variable));
    }
    functions.push_back({kernel.name.value(), own.code.size()});
    faults.attempt([&] {
      if (kernel.name->empty() || kernel.name->find('\0') != std::string::npos)
        blame(kernel.at, "a kernel in a new code object needs a name");
      if (own.version) {
        const auto [stated, at] = *own.version;
        if (stated < (target.processor->is_generic() ? 6 : 4) || stated > 6 ||
            stated != version.value_or(stated))
          blame(at, "a new code object has one version, from 4 to 6; a generic target needs 6");
        version = stated;
      }
      functions.back() = blank_function(target, kernel);
    });
  }
  return blank_code_object(target,
                           version.value_or(target.processor->is_generic() ? 6 : kUsualVersion),
                           functions, variables);
}

}  // namespace unkern::amdgpu
