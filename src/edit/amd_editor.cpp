#include "edit/amd_editor.h"

#include "edit/check_branches.h"
#include "listing/amd_syntax.h"
#include "listing/data_reader.h"
#include "support/digest.h"
#include "support/fail.h"
#include "support/rope.h"
#include "target/amdgpu/code_object/blank.h"
#include "target/amdgpu/code_object/relocation_types.h"

namespace unkern::edit {
namespace {

using amdgpu::Field;
using listing::KernelDraft;
using listing::ReferenceDraft;

Buffer copy_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

bool has_entry(const amdgpu::FunctionSymbol& function) {
  return !amdgpu::is_old_header(function.descriptor) &&
         function.metadata.entry.kind() == amdgpu::msgpack::Kind::kMap;
}

std::uint64_t address_of(const amdgpu::CodeObject& object, const listing::SymbolName& symbol) {
  if (const auto* name = std::get_if<std::string>(&symbol.value)) {
    if (const auto address = object.find_address(*name)) return *address;
  }
  const elf::Model::Symbol& found = object.elf.symbols[listing::resolve(object, symbol)];
  if (!object.is_loaded(found.section()))
    blame(symbol.at, "this symbol has no place in the module");
  return object.address_of(found);
}

amdgpu::Site site_for(const amdgpu::CodeObject& object, const ReferenceDraft& reference) {
  const auto* name = std::get_if<std::string>(&reference.symbol.value);
  const std::size_t section =
      name != nullptr && !object.find_symbol(*name) ? object.elf.find(*name) : 0;
  const auto own = section != 0 ? object.section_symbol(section) : std::nullopt;
  const std::int64_t bias =
      amdgpu::is_relative(reference.type) ? reference.field.offset - reference.field.from : 0;
  elf::Relocation relocation{reference.field.offset, reference.type,
                             own ? *own : listing::resolve(object, reference.symbol),
                             static_cast<std::int64_t>(reference.addend + bias)};
  if (name != nullptr && object.goes_by_section(relocation.symbol, relocation.type)) {
    const elf::Model::Symbol& local = object.elf.symbols[relocation.symbol];
    relocation.addend += static_cast<std::int64_t>(local.entry.st_value);
    relocation.symbol = object.section_symbol(local.section()).value();
  }
  return {relocation, bias, reference.symbol.at};
}

void add_reference(const amdgpu::CodeObject& object, const amdgpu::FunctionSymbol& function,
                   const ReferenceDraft& reference, amdgpu::NewCode& code) {
  const char* at = reference.symbol.at;
  const bool is_branch = reference.field.kind == Field::Kind::kBranch;
  const auto* name = std::get_if<std::string>(&reference.symbol.value);
  const bool is_label = reference.label && (object.is_linked() || !object.find_symbol(*name));
  if (!is_branch && !is_label && !object.is_linked()) {
    if (object.elf.sections[object.relocations_for(function.section)].header.sh_type == SHT_REL)
      blame(at, "this module's relocations have no addends; write a `.reloc` line");
    return code.sites.push_back(site_for(object, reference));
  }
  if (!is_branch && !amdgpu::is_distance(reference.type))
    blame(at, "this needs a linker; linked code takes only @rel32@lo, @rel32@hi and @rel64");
  if (is_label)
    return code.links.push_back({reference.field, *reference.label + reference.addend, at, true});
  const std::uint64_t target = address_of(object, reference.symbol) + reference.addend;
  if (is_branch && !object.is_linked() && object.section_at(target) != function.section)
    blame(at, "this is in another section, and the module is not linked yet");
  code.links.push_back({reference.field, target, at});
}

}  // namespace

bool AmdEditor::install(std::size_t index, const KernelDraft& draft, std::vector<Fault>& notes,
                        Faults& faults) {
  const amdgpu::FunctionSymbol& function = object_.functions[index];
  const listing::FunctionDraft& own = draft.function.value();
  table_ = draft.table;
  amdgpu::NewCode& code = codes_[index] = {.code = own.code, .data = own.data};
  for (const ReferenceDraft& reference : own.references)
    faults.attempt([&] { add_reference(object_, function, reference, code); });
  faults.attempt([&] {
    if (own.code.empty()) blame(draft.at, "this kernel has no code");
    for (const listing::RelocationDraft& relocation : draft.relocations) {
      if (object_.is_linked()) blame(relocation.symbol.at, "linked code has no relocations");
      if (relocation.offset >= own.code.size())
        blame(relocation.symbol.at, "this lies behind the code");
      code.sites.push_back({listing::resolve(object_, relocation), {}, relocation.symbol.at});
    }
    take_launch(index, draft);
  });
  const bool edited = is_edited(index, draft);
  if (edited) {
    const amdgpu::FunctionSymbol* old = ground_ == Ground::kOldCode ? &function : nullptr;
    faults.attempt([&] { check_targets(draft, decoder(own.wave), old); });
  }
  installed_[index] = {&draft, &notes, &faults, edited, launches_.contains(index)};
  if (edited && ground_ != Ground::kBlank) code.map = map_code(function, draft);
  return edited;
}

// It is not, if it would be the old code were nothing else to move.
bool AmdEditor::is_edited(std::size_t index, const KernelDraft& draft) const {
  const amdgpu::FunctionSymbol& function = object_.functions[index];
  if (ground_ == Ground::kBlank || draft.code().size() != function.code.size()) return true;
  const Buffer linked =
      codes_.at(index).links.empty() ? Buffer() : link_in_place(object_, index, draft);
  const Bytes bytes = linked.empty() ? draft.code() : linked;
  if (ground_ == Ground::kOldCode) return !std::ranges::equal(bytes, function.code);
  return !draft.origin || draft.origin->digest != digest_of(bytes);
}

// An anchor tells of the code that it was printed from, which a file may no longer hold.
amdgpu::CodeMap AmdEditor::map_code(const amdgpu::FunctionSymbol& function,
                                    const KernelDraft& draft) const {
  amdgpu::CodeMap map(function.code.size(), draft.code().size());
  for (const std::uint32_t index : function.inner_symbols) {
    const elf::Model::Symbol& symbol = object_.elf.symbols[index];
    if (const auto label = draft.functions.find(symbol.name); label != draft.functions.end())
      map.add_label(object_.address_of(symbol) - function.address, label->second);
  }
  if (ground_ == Ground::kSkeleton ||
      (draft.origin && draft.origin->digest == digest_of(function.code))) {
    for (const auto& [old_offset, new_offset] : draft.anchors)
      map.add_label(old_offset, new_offset);
  }
  if (ground_ == Ground::kOldCode)
    map.add_matches(decoder(function.wave), function.code, draft.code());
  return map;
}

amdgpu::Launch& AmdEditor::launch_of(std::size_t index) {
  const amdgpu::FunctionSymbol& function = object_.functions[index];
  return launches_
      .try_emplace(index, object_.target, copy_of(function.descriptor),
                   has_entry(function) ? copy_of(function.metadata.entry.bytes()) : Buffer())
      .first->second;
}

void AmdEditor::take_launch(std::size_t index, const KernelDraft& draft) {
  const amdgpu::FunctionSymbol& function = object_.functions[index];
  const auto& descriptor = draft.function->descriptor;
  const auto& metadata = draft.function->metadata;
  if (descriptor && descriptor->bytes.size() != function.descriptor.size()) {
    blame(descriptor->at, function.descriptor.empty()
                              ? "in its module, this function is no kernel"
                              : "its module has the other kind of descriptor");
  }
  if (metadata && !has_entry(function))
    blame(metadata->at, "its module has no such metadata for it");
  if (ground_ == Ground::kBlank || (!descriptor && !metadata)) return;

  Buffer bytes = copy_of(descriptor ? descriptor->bytes : function.descriptor);
  if (descriptor && !amdgpu::is_old_header(bytes))
    amdgpu::kEntryOffset.set(bytes,
                             amdgpu::kEntryOffset.get(bytes) + object_.entry_offset(function));
  const bool is_changed = !std::ranges::equal(bytes, function.descriptor);
  if (!is_changed &&
      (!metadata || std::ranges::equal(metadata->value, function.metadata.entry.bytes())))
    return;
  amdgpu::Launch& launch = launch_of(index);
  launch = {object_.target, std::move(bytes),
            metadata ? metadata->value : copy_of(launch.metadata())};
  if (is_changed) launch.follow_descriptor(function.descriptor, descriptor->counts);
  if (metadata) launch.complete(function.name, descriptor ? descriptor->counts : function.counts());
}

// Calls through pointers cannot be told apart, so any kernel that makes a call may reach a
// function.
void AmdEditor::raise_registers(std::size_t index, const Installed& installed) {
  const amdgpu::FunctionSymbol& function = object_.functions[index];
  const listing::FunctionDraft& own = installed.draft->function.value();
  const amdgpu::Needs needs = amdgpu::needs_of(decoder(own.wave), own.code, own.data);
  const auto raise = [&](std::size_t kernel) {
    const std::string name = quote_name(object_.functions[kernel].name);
    try {
      gcn::RegisterCounts counts = needs.registers;
      counts.names_vcc |= needs.makes_calls;
      const std::string risen =
          launch_of(kernel).raise(counts, kernel == index && !needs.makes_calls);
      if (!risen.empty())
        installed.notes->push_back(
            {installed.draft->at, concat(name, " needs more registers: ", risen)});
    } catch (const Error& error) {
      blame(installed.draft->at, name, ": ", error.what());
    }
  };
  if (ground_ == Ground::kOldCode && !installed.has_new_launch &&
      amdgpu::needs_of(decoder(function.wave), function.code, function.data).covers(needs))
    return;
  if (!function.descriptor.empty()) return raise(index);
  for (std::size_t i = 0; i < object_.functions.size(); ++i) {
    const amdgpu::FunctionSymbol& kernel = object_.functions[i];
    if (kernel.descriptor.empty()) continue;
    const auto [known, is_new] = makes_calls_.try_emplace(i);
    const auto code = codes_.find(i);
    if (is_new) {
      known->second =
          (code != codes_.end()
               ? amdgpu::needs_of(decoder(kernel.wave), code->second.code, code->second.data)
               : amdgpu::needs_of(decoder(kernel.wave), kernel.code, kernel.data))
              .makes_calls;
    }
    if (known->second) raise(i);
  }
}

void AmdEditor::write_metadata() {
  std::map<std::size_t, Splices> sections;
  for (std::size_t n = 0; n < object_.metadata_notes.size(); ++n) {
    const amdgpu::Note& note = object_.metadata_notes[n];
    Splices entries(note.content);
    std::string text(note.kind == amdgpu::kTextMetadataNote ? as_text(note.content) : "");
    for (const auto& [index, launch] : launches_) {
      const amdgpu::FunctionSymbol& function = object_.functions[index];
      const Bytes old = function.metadata.entry.bytes();
      if (amdgpu::is_old_header(function.descriptor)) {
        if (!std::ranges::equal(function.descriptor, launch.descriptor()))
          text = amdgpu::with_counts(text, function.name, launch.descriptor());
      } else if (has_entry(function) && function.metadata_note == n &&
                 note.kind == amdgpu::kMetadataNote) {
        entries.replace(old.data() - note.content.data(), old.size(), Rope(launch.metadata()));
      }
    }
    const Buffer content = text.empty() ? entries.apply().flatten() : copy_of(as_bytes(text));
    if (std::ranges::equal(content, note.content)) continue;
    sections.try_emplace(note.section, object_.elf.sections[note.section].content.bytes())
        .first->second.replace(note.offset, note.size, Rope(amdgpu::make_note(note.kind, content)));
  }
  for (const auto& [section, splices] : sections)
    object_.elf.sections[section].content = elf::Content(splices.apply().flatten());
}

void AmdEditor::write_launches() {
  write_metadata();
  for (const auto& [index, launch] : launches_) {
    const amdgpu::FunctionSymbol& function = object_.functions[index];
    if (std::ranges::equal(function.descriptor, launch.descriptor())) continue;
    const std::uint64_t offset =
        function.descriptor_address - object_.address_of(function.descriptor_section);
    Buffer& bytes = object_.elf.sections[function.descriptor_section].content.edit();
    slice(bytes, offset, launch.descriptor().size(), "descriptor");
    std::ranges::copy(launch.descriptor(), bytes.data() + offset);
  }
}

Editor::Image AmdEditor::finish(std::uint64_t /*original*/) && {
  if (installed_.empty()) return {elf::write(std::move(object_.elf), object_.spacing())};
  // A kernel whose descriptor or metadata was edited must still have room for its code.
  for (const auto& entry : installed_) {
    const std::size_t index = entry.first;
    const Installed& installed = entry.second;
    if (!installed.is_edited && !installed.has_new_launch) continue;
    installed.faults->attempt([&] { raise_registers(index, installed); });
    if (!installed.faults->list.empty()) return {};
  }
  write_launches();

  for (const auto& [index, installed] : installed_)
    codes_[index].fixed = installed.draft->function->fixed;
  try {
    return {amdgpu::relink(std::move(object_), *table_.value().gcn(), codes_)};
  } catch (Fault& fault) {
    const auto is_blamed = [&](const auto& part) { return part.at == fault.at; };
    for (const auto& [index, code] : codes_) {
      if (code.fixed != fault.at && std::ranges::none_of(code.links, is_blamed) &&
          std::ranges::none_of(code.sites, is_blamed))
        continue;
      installed_[index].faults->list.push_back(std::move(fault));
      break;
    }
    return {};
  }
}

Buffer link_in_place(const amdgpu::CodeObject& object, std::size_t index,
                     const KernelDraft& draft) {
  const amdgpu::FunctionSymbol& function = object.functions[index];
  amdgpu::NewCode code;
  Faults ignored;
  for (const ReferenceDraft& reference : draft.function->references)
    ignored.attempt([&] { add_reference(object, function, reference, code); });
  Buffer bytes = draft.function->code;
  for (const amdgpu::Link& link : code.links)
    std::ignore = link.field.write(bytes, link.target - (link.is_own ? 0 : function.address));
  return bytes;
}

amdgpu::CodeObject blank_for_functions(std::span<const KernelDraft> kernels, Faults& faults) {
  const amdgpu::TargetId target = amdgpu::parse_target(kernels[0].target).value();
  std::optional<unsigned> version;
  std::vector<amdgpu::BlankFunction> functions;
  for (const KernelDraft& kernel : kernels) {
    const listing::FunctionDraft& own = kernel.function.value();
    functions.push_back({kernel.name.value(), own.code.size()});
    faults.attempt([&] {
      if (own.code.empty()) blame(kernel.at, "this kernel has no code");
      if (own.version) {
        const auto [stated, at] = *own.version;
        if (stated < (target.processor->is_generic() ? 6 : 4) || stated > 6 ||
            stated != version.value_or(stated))
          blame(at, "a new code object has one version, from 4 to 6; a generic target needs 6");
        version = stated;
      }
      if (!own.descriptor) return;
      if (amdgpu::is_old_header(own.descriptor->bytes))
        blame(own.descriptor->at, "a new code object needs an `.amdhsa_kernel` block");
      amdgpu::Launch& launch = functions.back().launch.emplace(
          target, own.descriptor->bytes, own.metadata ? own.metadata->value : Buffer());
      launch.size_arguments();
      launch.complete(*kernel.name, own.descriptor->counts);
    });
  }
  return amdgpu::blank_code_object(
      target, version.value_or(target.processor->is_generic() ? 6 : listing::kUsualVersion),
      functions);
}

}  // namespace unkern::edit
