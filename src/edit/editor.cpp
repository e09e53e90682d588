#include "edit/editor.h"

#include <algorithm>
#include <numeric>

#include <unkern/error.h>

#include "edit/check_branches.h"
#include "edit/check_origin.h"
#include "listing/data_reader.h"
#include "support/digest.h"
#include "support/fail.h"
#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/cubin/companions.h"
#include "target/nvidia/cubin/debug_addresses.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/sass/kepler_control.h"
#include "target/nvidia/sass/needs.h"

namespace unkern::edit {

using listing::AttributeDraft;
using listing::KernelDraft;

class Editor::Installation {
 public:
  Installation(Editor& editor, std::size_t kernel, const KernelDraft& draft,
               std::vector<Fault>& notes)
      : editor_(editor),
        cubin_(editor.cubin_),
        kernel_(kernel),
        own_(cubin_.kernels[kernel]),
        draft_(draft),
        notes_(notes),
        roles_(draft.table.value().impl()),
        old_extent_(cubin_.extent_of(kernel)),
        resized_(editor.ground_ != Ground::kBlank && old_extent_.size != draft.code().size()),
        edited_(editor.ground_ == Ground::kOldCode
                    ? !std::ranges::equal(section(own_.text).content.bytes(), draft.code())
                    : editor.ground_ == Ground::kBlank || !draft.origin ||
                          draft.origin->digest != digest_of(draft.code())),
        needs_(edited_ ? sass::needs_of(draft.table.value().impl(), roles_, draft.instructions())
                       : sass::Needs{}) {}

  bool is_edited() const { return edited_; }

  void run(Faults& faults) {
    using Step = void (Installation::*)();
    for (const Step step : {&Installation::check_tail, &Installation::place_code,
                            &Installation::check_code, &Installation::place_relocations,
                            &Installation::place_tables, &Installation::place_attributes,
                            &Installation::place_own_bank, &Installation::check_banks,
                            &Installation::place_parameters, &Installation::place_resources}) {
      faults.attempt([&] {
        try {
          (this->*step)();
        } catch (const Error& error) {
          blame(draft_.at, error.what());
        }
      });
    }
  }

 private:
  elf::Model::Section& section(std::size_t index) { return cubin_.elf.sections[index]; }

  // A kernel's attributes and its own bank come last, so they are what a cut takes first.
  void check_tail() {
    const auto stated_size = [&](std::size_t index) { return section(index).header.sh_size; };
    if (editor_.ground_ == Ground::kSkeleton && draft_.attributes.empty() && own_.info != 0 &&
        stated_size(own_.info) != 0)
      blame(draft_.at, "the listing lacks this kernel's attributes; it may have been cut off");
    if (!draft_.may_be_cut || !draft_.origin || editor_.ground_ == Ground::kBlank) return;
    if (draft_.own_bank && own_.own_bank != 0 &&
        draft_.own_bank->value.size() < stated_size(own_.own_bank))
      blame_cut(draft_, "the rest of its bank 2");
    if (draft_.attributes.empty() && resized_ &&
        as_text(cubin_.code_of(kernel_)).starts_with(as_text(draft_.code())))
      blame_cut(draft_, "its last instructions");
    if (lacks_last_attribute()) blame_cut(draft_, "its last attributes");
  }

  bool lacks_last_attribute() {
    if (draft_.attributes.empty() || own_.info == 0) return false;
    const elf::Model::Section& info = section(own_.info);
    if (editor_.ground_ == Ground::kSkeleton)
      return !edited_ && attribute_records().size() < info.header.sh_size;
    std::vector<std::uint8_t> ids;
    nvidia::for_each_attribute(info.content.bytes(), info.name, [&](const nvidia::Attribute& old) {
      if (!nvidia::describes_parameters(old.id)) ids.push_back(old.id);
    });
    return !ids.empty() && std::ranges::count(draft_.attributes, ids.back(), &AttributeDraft::id) <
                               std::ranges::count(ids, ids.back());
  }

  // Such code may use any barrier, unless the compiler wrote it and has counted them.
  void allow_for_computed_barriers() {
    constexpr unsigned kAllBarriers = 16;
    if (!needs_.computes_barriers) return;
    const sass::Code old(cubin_.generation(), cubin_.code_of(kernel_));
    const bool is_counted =
        editor_.ground_ == Ground::kOldCode
            ? sass::needs_of(draft_.table.value().impl(), roles_, old).computes_barriers
            : std::ranges::count(draft_.attributes, nvidia::kBarrierCount, &AttributeDraft::id) !=
                  0;
    if (!is_counted) needs_.barriers = kAllBarriers;
  }

  void place_code() {
    allow_for_computed_barriers();
    if (draft_.words.empty() && (resized_ || editor_.ground_ == Ground::kBlank))
      blame(draft_.at, "this kernel has no instructions");
    if (resized_ && draft_.raw_branch != nullptr) {
      throw Fault{draft_.raw_branch,
                  "code has moved, and this raw word may be a branch",
                  {"if it holds no code address, write `.inst.plain`"}};
    }
    const std::vector<std::uint64_t>& anchors = editor_.anchors_[kernel_];
    CodeMap map(cubin_, kernel_, anchors, draft_);
    section(own_.text).content = new_code();
    if (editor_.ground_ == Ground::kBlank) return add_symbols();
    if (!map.moves_anything()) return;
    editor_.moves_.insert_or_assign(kernel_, std::move(map));
    if (draft_.anchors.size() != anchors.size() && cubin_.elf.find(".debug_line") != 0) {
      notes_.push_back(
          {draft_.at,
           "the `.D` labels do not match the debug information, so source lines may be off"});
    }
  }

  elf::Content new_code() const {
    if (edited_ && draft_.layout.scheduling == sass::Scheduling::kByte) {
      std::vector<isa::Word> words = draft_.words;
      if (sass::kepler::split_parted_pairs(draft_.layout, words))
        return elf::Content(draft_.layout.pack(words));
    }
    return elf::Content(draft_.code());
  }

  void check_code() {
    if (!edited_) return;
    if (needs_.beyond_registers) {
      const sass::Generation& generation = cubin_.generation();
      blame(draft_.lines[*needs_.beyond_registers], "a thread's registers end with R",
            generation.most_registers - generation.reserved_registers - 1,
            generation.reserved_registers != 0 ? ", since the hardware keeps two of the 255" : "");
    }
    check_targets(draft_, roles_);
    check_abi(draft_, cubin_.sm);
  }

  // The compiler's names for the functions inside a kernel start with a dollar sign.
  void add_symbols() {
    cubin_.elf.symbols[own_.symbol].entry.st_size = draft_.code().size();
    std::multimap<std::uint64_t, std::string_view, std::greater<>> functions;
    for (const auto& [label, offset] : draft_.functions) {
      if (label.starts_with('$') && offset != 0 && offset < draft_.code().size())
        functions.emplace(offset, label);
    }
    std::uint64_t end = draft_.code().size();
    for (const auto& [offset, label] : functions) {
      const std::uint32_t symbol =
          cubin_.add_symbol(label, ELF64_ST_INFO(STB_LOCAL, STT_FUNC), own_.text);
      cubin_.elf.symbols[symbol].entry.st_value = offset;
      cubin_.elf.symbols[symbol].entry.st_size = std::exchange(end, offset) - offset;
      editor_.records_.add(symbol, nvidia::kFrameSize, 0);
    }
  }

  void place_relocations() {
    place_relocations(own_.rel, SHT_REL);
    place_relocations(own_.rela, SHT_RELA);
  }

  // The vendor's tools write them last first. A table that had them in another order keeps it.
  void place_relocations(std::size_t& table, std::uint32_t type) {
    std::vector<elf::Relocation> sorted;
    for (const listing::RelocationDraft& draft : draft_.relocations) {
      if (draft.addend.has_value() == (type == SHT_RELA))
        sorted.push_back(listing::resolve(cubin_, draft));
    }
    if (table == 0 && sorted.empty()) return;
    if (table == 0) {
      const Elf64_Shdr header{.sh_type = type,
                              .sh_link = static_cast<Elf64_Word>(cubin_.elf.symbol_section())};
      table = cubin_.add_section(kernel_, type == SHT_RELA ? ".rela.text." : ".rel.text.", header,
                                 cubin_.elf.symbol_section());
    }
    std::ranges::stable_sort(sorted, std::greater{}, &elf::Relocation::offset);
    std::vector<elf::Relocation> result = section(table).relocations();
    std::vector<std::size_t> order(sorted.size());
    std::iota(order.begin(), order.end(), 0);
    if (result.size() == sorted.size())
      std::ranges::stable_sort(order, std::greater{},
                               [&](std::size_t i) { return result[i].offset; });
    result.resize(sorted.size());
    for (std::size_t i = 0; i < sorted.size(); ++i) result[order[i]] = sorted[i];
    section(table).set_relocations(result);
  }

  // They are written last, when it is known who calls whom.
  void place_tables() {
    const auto old = cubin_.branch_targets(kernel_);
    // Before Volta, that attribute also lists where each SYNC and BRK leads.
    const auto jumps_by_table = [&](isa::Word word) {
      return roles_.of(word) == sass::Role::kJumpTable;
    };
    if (draft_.linked_tables.empty() && own_.own_bank == 0 && !old.empty() && resized_ &&
        draft_.origin && std::ranges::any_of(draft_.words, jumps_by_table)) {
      blame(draft_.at, "code has moved, and the listing lacks the kernel's jump tables");
    }
    for (const listing::TableDraft& table : draft_.linked_tables) {
      if (editor_.ground_ == Ground::kBlank)
        blame(table.at,
              "this table belongs in a bank of the kernel's module, which is not defined");
      LinkedTable& linked = editor_.tables_.emplace_back(LinkedTable{kernel_, &table});
      for (const auto& [branch, targets] : old)
        linked.old_targets.insert(targets.begin(), targets.end());
    }
  }

  void append_exits(Buffer& records) {
    Buffer offsets;
    for (std::size_t i = 0; i < draft_.words.size(); ++i) {
      if (roles_.of(draft_.words[i]) == sass::Role::kExit)
        unkern::append(offsets, bytes_of(static_cast<std::uint32_t>(draft_.layout.address(i))));
    }
    if (!offsets.empty())
      nvidia::append_attribute(records, {nvidia::Format::kSized, nvidia::kExitOffsets, offsets});
  }

  // A listing that gives no attributes leaves the old ones, as far as they can still be true.
  void inherit(const nvidia::Attribute& old, Buffer& records) {
    const auto cells = nvidia::cells_of(old, old_extent_);
    const bool holds_addresses =
        !cells || std::ranges::any_of(*cells, &nvidia::Cell::is_code_address);
    if (!holds_addresses || !edited_) return nvidia::append_attribute(records, old);
    if (old.id == nvidia::kExitOffsets) return append_exits(records);
    if (!resized_) return nvidia::append_attribute(records, old);
    if (draft_.origin || !cells) {
      blame(draft_.at, "code has moved, and the listing lacks the kernel's attribute ", Hex{old.id},
            ", which may hold code addresses; keep the `.attribute` lines that `dis` prints");
    }
  }

  void place_attributes() {
    if (own_.info != 0) {
      section(own_.info).content = elf::Content(attribute_records());
    } else if (!draft_.attributes.empty()) {
      blame(draft_.attributes[0].at, "the cubin has no place for this function's attributes");
    }
  }

  // Each old record gives its place to the listing's next one of that kind, so that the order
  // holds.
  Buffer attribute_records() {
    Buffer records;
    std::vector<const AttributeDraft*> open;
    for (const AttributeDraft& draft : draft_.attributes) open.push_back(&draft);
    const auto append = [&](const AttributeDraft& draft) {
      draft.lists_all_exits ? append_exits(records)
                            : listing::append_resolved(records, cubin_, draft);
    };
    bool has_exits =
        std::ranges::count(draft_.attributes, nvidia::kExitOffsets, &AttributeDraft::id) != 0;
    const elf::Model::Section& info = section(own_.info);
    nvidia::for_each_attribute(info.content.bytes(), info.name, [&](const nvidia::Attribute& old) {
      if (const auto next = std::ranges::find(open, old.id, &AttributeDraft::id);
          next != open.end()) {
        append(**next);
        open.erase(next);
      } else if (nvidia::describes_parameters(old.id) ? !states_parameters()
                                                      : editor_.ground_ == Ground::kBlank) {
        nvidia::append_attribute(records, old);
      } else if (draft_.attributes.empty()) {
        has_exits |= old.id == nvidia::kExitOffsets;
        inherit(old, records);
      }
    });
    for (const AttributeDraft* draft : open) append(*draft);
    if (!has_exits && edited_ && cubin_.is_entry(kernel_)) append_exits(records);
    return records;
  }

  bool states_parameters() const {
    return std::ranges::any_of(draft_.attributes, nvidia::describes_parameters,
                               &AttributeDraft::id);
  }

  void place_own_bank() {
    if (draft_.own_bank && own_.own_bank == 0) {
      if (cubin_.has_bank(nvidia::kOwnBank))
        blame(draft_.own_bank->at, "the module has this bank for all its kernels");
      const bool is_linked = cubin_.elf.header.e_type != ET_REL;
      const Elf64_Shdr header{
          .sh_type = is_linked ? SHT_PROGBITS : nvidia::kRelocatableBank + nvidia::kOwnBank,
          .sh_flags = SHF_ALLOC,
          .sh_addralign = 8};
      own_.own_bank =
          cubin_.add_section(kernel_, concat(nvidia::kBankPrefix, nvidia::kOwnBank, "."), header,
                             own_.parameter_bank != 0 ? own_.parameter_bank : own_.text);
      cubin_.section_symbol(own_.own_bank);
    }
    if (draft_.own_bank) {
      section(own_.own_bank).content = elf::Content(Bytes(draft_.own_bank->value));
      return;
    }
    const bool may_read_it = draft_.origin || needs_.banks.contains(nvidia::kOwnBank);
    if (own_.own_bank != 0 && ((resized_ && may_read_it) || editor_.ground_ == Ground::kSkeleton)) {
      blame(draft_.at,
            "the listing lacks the kernel's own bank, which may hold code addresses; keep the "
            "`.constant 2` lines that `dis` prints");
    }
  }

  void check_banks() {
    const auto check = [&](unsigned bank, const char* at) {
      if (bank < nvidia::kOwnBank || cubin_.has_bank(bank) ||
          (bank == nvidia::kOwnBank && own_.own_bank != 0))
        return;
      Fault fault{at, concat("constant bank ", bank, " is not defined")};
      if (editor_.ground_ == Ground::kBlank)
        fault.hints = {
            "it belongs to the kernel's module: use `patch`, or assemble what `dis --module` "
            "prints"};
      throw fault;  // NOLINT(misc-throw-by-value-catch-by-reference)
    };
    for (const listing::ExternDraft& named : draft_.module_banks) check(named.bank, named.at);
    // In relocatable code, the linker says which bank an instruction reads.
    if (cubin_.elf.header.e_type == ET_REL) return;
    for (const auto& [bank, index] : needs_.banks) check(bank, draft_.lines[index]);
  }

  void place_parameters() {
    if (!draft_.parameters) return;
    const auto& [parameters, at] = *draft_.parameters;
    const elf::Model::Section& info = section(own_.info);
    if (states_parameters() &&
        nvidia::read_parameters(info.content.bytes(), info.name) != parameters) {
      throw Fault{at,
                  "the `.param` lines disagree with the kernel's attributes",
                  {"delete its KPARAM_INFO, CBANK_PARAM_SIZE and PARAM_CBANK lines, and they "
                   "are made afresh"}};
    }
    nvidia::set_parameters(cubin_, kernel_, parameters);
  }

  void place_resources() {
    if (auto growth = fit_resources(cubin_, editor_.records_, kernel_, draft_, needs_, notes_))
      editor_.outgrown_.push_back(std::move(*growth));
    if (!edited_)
      editor_.unedited_.push_back(
          {kernel_, &draft_, editor_.records_.get(kernel_, nvidia::kRegisterCount)});
  }

  Editor& editor_;
  nvidia::EditableCubin& cubin_;
  std::size_t kernel_;
  nvidia::KernelSections& own_;
  const KernelDraft& draft_;
  std::vector<Fault>& notes_;
  sass::Roles roles_;
  nvidia::CodeExtent old_extent_;
  bool resized_;
  bool edited_;
  sass::Needs needs_;
};

Editor::Editor(nvidia::EditableCubin cubin, Ground ground)
    : cubin_(std::move(cubin)),
      ground_(ground),
      records_(cubin_),
      anchors_(nvidia::find_anchors(cubin_)) {}

bool Editor::install(std::size_t kernel, const KernelDraft& draft, std::vector<Fault>& notes,
                     Faults& faults) {
  notes.insert(notes.end(), draft.notes.begin(), draft.notes.end());
  Installation installation(*this, kernel, draft, notes);
  installation.run(faults);
  return installation.is_edited();
}

// A bank has the table if it holds the old code's targets there. A skeleton has no old code, only
// the digest.
void Editor::write_table(const LinkedTable& table) {
  const Bytes entries = bytes_of_all(table.draft->entries);
  const std::uint32_t offset = table.draft->offset;
  bool written = false;
  for (const std::size_t index : cubin_.linked_banks_of(table.kernel)) {
    elf::Content& bank = cubin_.elf.sections[index].content;
    if (!fits(bank.bytes(), offset, entries.size())) continue;
    const Bytes old = bank.bytes().subspan(offset, entries.size());
    bool is_ours = true;
    for (std::size_t at = 0; at < old.size(); at += sizeof offset)
      is_ours &= table.old_targets.contains(read_at<std::uint32_t>(old, at, "a word"));
    if (ground_ == Ground::kOldCode ? !is_ours : digest_of(old) != table.draft->digest) continue;
    std::ranges::copy(entries, bank.edit().data() + offset);
    written = true;
  }
  if (!written)
    fail(quote_name(cubin_.name_of(table.kernel)), " has no jump table at ", Hex{offset},
         " of bank 2");
}

// The registers that unedited kernels need, where their listings state too few.
std::map<std::size_t, unsigned> Editor::find_shortages() const {
  std::map<std::size_t, unsigned> shortages;
  for (const auto& [kernel, draft, registers] : unedited_) {
    const isa::Table& table = draft->table.value().impl();
    sass::Roles roles(table);
    const unsigned needed = sass::needs_of(table, roles, draft->instructions()).registers;
    if (needed > registers) shortages[kernel] = needed;
  }
  return shortages;
}

Editor::Image Editor::finish(std::uint64_t original) && {
  Image image;
  for (const LinkedTable& table : tables_) write_table(table);
  for (const Growth& growth : outgrown_) fit_callers(cubin_, records_, growth, image.notes);
  if (!moves_.empty()) {
    nvidia::move_debug_addresses(cubin_, [&](std::size_t kernel, std::uint64_t offset) {
      const auto map = moves_.find(kernel);
      return map != moves_.end() ? map->second(offset) : offset;
    });
  }
  for (const auto& [kernel, map] : moves_) {
    std::vector<std::size_t> symbols = cubin_.kernels[kernel].other_symbols;
    if (cubin_.kernels[kernel].symbol != 0) symbols.push_back(cubin_.kernels[kernel].symbol);
    for (const std::size_t symbol : symbols) {
      Elf64_Sym& entry = cubin_.elf.symbols[symbol].entry;
      const std::uint64_t end = map(entry.st_value + entry.st_size);
      entry.st_value = map(entry.st_value);
      entry.st_size = std::max(end, entry.st_value) - entry.st_value;
    }
  }

  image.has_companions =
      std::ranges::any_of(cubin_.elf.sections, nvidia::is_companion, &elf::Model::Section::name);
  image.bytes = elf::write(std::move(cubin_.elf));
  if (digest_of(image.bytes) == original) return image;

  // Only now is it known that the image has changed, and need not come back as it was.
  const std::map<std::size_t, unsigned> shortages = find_shortages();
  if (!image.has_companions && shortages.empty()) return image;
  nvidia::EditableCubin changed(elf::Model(image.bytes), cubin_.sm);
  nvidia::FunctionRecords records(changed);
  for (const auto& [kernel, count] : shortages)
    raise_registers(changed, records, kernel, count, image.notes);
  if (std::exchange(image.has_companions, false)) {
    nvidia::drop_companions(changed.elf);
    image.notes.emplace_back(
        "the .nv.capmerc and .nv.merc sections, from which a driver could make the old code again, "
        "are removed");
  }
  image.bytes = elf::write(std::move(changed.elf));
  return image;
}

}  // namespace unkern::edit
