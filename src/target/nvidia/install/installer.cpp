#include "target/nvidia/install/installer.h"

#include <algorithm>
#include <numeric>

#include <unkern/error.h>

#include "ir/call_rules.h"
#include "support/digest.h"
#include "support/fail.h"
#include "target/nvidia/cubin/arrange.h"
#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/cubin/cubin.h"
#include "target/nvidia/cubin/debug_addresses.h"
#include "target/nvidia/cubin/functions.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/cubin/variables.h"
#include "target/nvidia/install/check_branches.h"
#include "target/nvidia/install/check_origin.h"
#include "target/nvidia/install/counted_returns.h"
#include "target/nvidia/install/link_symbols.h"
#include "target/nvidia/listing/attribute_lines.h"
#include "target/nvidia/sass/kepler_control.h"
#include "target/nvidia/sass/needs.h"
#include "text/data_reader.h"

namespace unkern::nvidia {

constexpr std::string_view kWithoutCompanions =
    "the .nv.capmerc and .nv.merc sections, from which a driver could make the old code again, are "
    "removed";

class Installer::Installation {
 public:
  Installation(Installer& installer, std::size_t kernel, const ir::Function& listed,
               std::vector<Fault>& notes)
      : installer_(installer),
        cubin_(installer.cubin_),
        kernel_(kernel),
        base_(kernel < installer.old_kernels_ ? installer.base_ : ir::Base::kBlank),
        own_(cubin_.kernels[kernel]),
        listed_(listed),
        info_(info_of(listed)),
        notes_(notes),
        roles_(installer.roles_ ? *installer.roles_
                                : installer.roles_.emplace(listed.table.value().impl())),
        old_extent_(cubin_.extent_of(kernel)),
        resized_(base_ != ir::Base::kBlank && old_extent_.size != listed.code.size()),
        edited_(base_ == ir::Base::kOldCode
                    ? !std::ranges::equal(section(own_.text).content.bytes(), listed.code)
                    : base_ == ir::Base::kBlank || !listed.origin ||
                          listed.origin->digest != digest_of(listed.code)),
        needs_(edited_ ? sass::needs_of(listed.table.value().impl(), roles_, info_.instructions())
                       : sass::Needs{}) {}

  bool is_edited() const { return edited_; }

  void run(Faults& faults) {
    using Stage = void (Installation::*)();
    for (const Stage stage :
         {&Installation::check_tail, &Installation::note_old_marks, &Installation::place_code,
          &Installation::check_code, &Installation::place_relocations, &Installation::place_tables,
          &Installation::place_pointers, &Installation::place_attributes,
          &Installation::place_own_bank, &Installation::check_banks,
          &Installation::place_parameters, &Installation::place_resources,
          &Installation::place_marks}) {
      faults.attempt([&] {
        try {
          (this->*stage)();
        } catch (const Error& error) {
          blame(listed_.at, error.what());
        }
      });
    }
  }

 private:
  elf::Model::Section& section(std::size_t index) { return cubin_.elf.sections[index]; }

  // Code that is as `dis` printed it is somebody else's, even if it goes into a new image.
  bool is_new_code() const {
    return edited_ && (!listed_.origin || listed_.origin->digest != digest_of(listed_.code));
  }

  // A kernel's attributes and its own bank come last, so they are what a cut takes first.
  void check_tail() {
    const auto stated_size = [&](std::size_t index) { return section(index).header.sh_size; };
    if (base_ == ir::Base::kSkeleton && info_.attributes.empty() && own_.info != 0 &&
        stated_size(own_.info) != 0)
      blame(listed_.at, "the listing lacks this kernel's attributes; it may have been cut off");
    if (!listed_.may_be_cut || !listed_.origin || base_ == ir::Base::kBlank) return;
    if (info_.own_bank && own_.own_bank != 0 &&
        info_.own_bank->value.size() < stated_size(own_.own_bank))
      blame_cut(listed_, "the rest of its bank 2");
    if (info_.attributes.empty() && resized_ &&
        as_text(cubin_.code_of(kernel_)).starts_with(as_text(listed_.code)))
      blame_cut(listed_, "its last instructions");
    if (lacks_last_attribute()) blame_cut(listed_, "its last attributes");
  }

  bool lacks_last_attribute() {
    if (info_.attributes.empty() || own_.info == 0) return false;
    const elf::Model::Section& info = section(own_.info);
    if (base_ == ir::Base::kSkeleton)
      return !edited_ && attribute_records().size() < info.header.sh_size;
    std::vector<std::uint8_t> ids;
    for_each_attribute(info.content.bytes(), info.name, [&](const Attribute& old) {
      if (!describes_parameters(old.id)) ids.push_back(old.id);
    });
    return !ids.empty() && std::ranges::count(info_.attributes, ids.back(), &ListedAttribute::id) <
                               std::ranges::count(ids, ids.back());
  }

  // Such code may use any barrier, unless the compiler wrote it and has counted them.
  void allow_for_computed_barriers() {
    constexpr unsigned kAllBarriers = 16;
    if (!needs_.computes_barriers) return;
    const sass::Code old(cubin_.generation(), cubin_.code_of(kernel_));
    const bool is_counted =
        base_ == ir::Base::kOldCode
            ? sass::needs_of(listed_.table.value().impl(), roles_, old).computes_barriers
            : std::ranges::count(info_.attributes, kBarrierCount, &ListedAttribute::id) != 0;
    if (!is_counted) needs_.barriers = kAllBarriers;
  }

  void place_code() {
    allow_for_computed_barriers();
    if (!listed_.is_entry && cubin_.is_entry(kernel_))
      blame(listed_.at, "a kernel cannot become a device function");
    if (info_.words.empty() && (resized_ || base_ == ir::Base::kBlank))
      blame(listed_.at, "this kernel has no instructions");
    if (resized_ && info_.raw_branch != nullptr) {
      throw Fault{info_.raw_branch,
                  "code has moved, and this raw word may be a branch",
                  {"if it holds no code address, write `.inst.plain`"}};
    }
    const std::vector<std::uint64_t>& anchors = installer_.anchors_[kernel_];
    CodeMap map(cubin_, kernel_, anchors, listed_);
    section(own_.text).content = new_code();
    if (base_ == ir::Base::kBlank) {
      cubin_.elf.symbols[own_.symbol].entry.st_size = listed_.code.size();
      return add_symbols("$", "");
    }
    add_symbols(ir::kLinkedPrefix, concat("$", cubin_.name_of(kernel_)));
    if (!map.moves_anything()) return;
    installer_.moves_.insert_or_assign(kernel_, std::move(map));
    if (listed_.anchors.size() != anchors.size() && cubin_.elf.find(".debug_line") != 0) {
      notes_.push_back(
          {listed_.at,
           "the `.D` labels do not match the debug information, so source lines may be off"});
    }
  }

  elf::Content new_code() {
    if (const auto words = is_new_code() ? rejoin_calls(listed_, roles_, notes_) : std::nullopt)
      return elf::Content(info_.layout.pack(*words));
    if (edited_ && info_.layout.scheduling == sass::Scheduling::kByte) {
      std::vector<isa::Word> words = info_.words;
      if (sass::kepler::split_parted_pairs(info_.layout, words))
        return elf::Content(info_.layout.pack(words));
    }
    return elf::Content(listed_.code);
  }

  void check_code() {
    if (!edited_) return;
    if (needs_.beyond_registers) {
      const sass::Generation& generation = cubin_.generation();
      blame(info_.lines[*needs_.beyond_registers], "a thread's registers end with R",
            generation.most_registers - generation.reserved_registers - 1,
            generation.reserved_registers != 0 ? ", since the hardware keeps two of the 255" : "");
    }
    check_targets(listed_, roles_);
    check_abi(listed_, cubin_.sm);
  }

  // The compiler's names for the functions inside a kernel start with a dollar sign.
  void add_symbols(std::string_view start, std::string_view prefix) {
    std::multimap<std::uint64_t, std::string_view, std::greater<>> functions;
    for (const auto& [label, offset] : listed_.symbols) {
      if (label.starts_with(start) && offset != 0 && offset < listed_.code.size())
        functions.emplace(offset, label);
    }
    std::uint64_t end = listed_.code.size();
    for (const auto& [offset, label] : functions) {
      const std::uint32_t symbol = cubin_.add_symbol(cubin_.elf.keep(concat(prefix, label)),
                                                     ELF64_ST_INFO(STB_LOCAL, STT_FUNC), own_.text);
      cubin_.elf.symbols[symbol].entry.st_value = offset;
      cubin_.elf.symbols[symbol].entry.st_size = std::exchange(end, offset) - offset;
      installer_.records_.add(symbol, kFrameSize, 0);
      installer_.new_functions_[kernel_] = offset;
    }
  }

  void place_relocations() {
    place_relocations(own_.rel, SHT_REL);
    place_relocations(own_.rela, SHT_RELA);
  }

  // The vendor's tools write them last first. A table that had them in another order keeps it.
  void place_relocations(std::size_t& table, std::uint32_t type) {
    std::vector<elf::Relocation> sorted;
    for (const ir::Relocation& listed : listed_.relocations) {
      if (listed.addend.has_value() == (type == SHT_RELA))
        sorted.push_back(resolve(cubin_, listed));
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
    if (info_.linked_tables.empty() && own_.own_bank == 0 && !old.empty() && resized_ &&
        listed_.origin && std::ranges::any_of(info_.words, jumps_by_table)) {
      blame(listed_.at, "code has moved, and the listing lacks the kernel's jump tables");
    }
    for (const JumpTable& table : info_.linked_tables) {
      if (base_ == ir::Base::kBlank)
        blame(table.at,
              "this table belongs in a bank of the kernel's module, which is not defined");
      LinkedTable& linked = installer_.tables_.emplace_back(LinkedTable{kernel_, &table});
      for (const auto& [branch, targets] : old)
        linked.old_targets.insert(targets.begin(), targets.end());
    }
  }

  void place_pointers() {
    const std::size_t size = cubin_.elf.file_class().address_size();
    for (const auto& [variable, offset, function] : info_.pointers) {
      if (base_ == ir::Base::kBlank)
        blame(variable.at, "this variable belongs to the kernel's module, which is not defined");
      const std::uint32_t symbol = resolve(cubin_, variable);
      const Bytes value = cubin_.initial_value(symbol);
      std::uint64_t old = 0;
      if (fits(value, offset, size)) std::memcpy(&old, &value[offset], size);
      if (std::ranges::count(cubin_.functions_of(kernel_), old, &InnerFunction::offset) == 0)
        blame(variable.at, "this variable has no pointer to a function of the kernel at ",
              Hex{offset});
      const elf::Model::Symbol& entry = cubin_.elf.symbols[symbol];
      std::memcpy(&section(entry.section()).content.edit()[entry.entry.st_value + offset],
                  &function, size);
    }
  }

  void append_exits(Buffer& records) {
    Buffer offsets;
    for (std::size_t i = 0; i < info_.words.size(); ++i) {
      if (roles_.of(info_.words[i]) == sass::Role::kExit)
        unkern::append(offsets, bytes_of(static_cast<std::uint32_t>(info_.layout.address(i))));
    }
    if (!offsets.empty()) append_attribute(records, {Format::kSized, kExitOffsets, offsets});
  }

  // A listing that gives no attributes leaves the old ones, as far as they can still be true.
  void inherit(const Attribute& old, Buffer& records) {
    const auto cells = cells_of(old, old_extent_);
    const bool holds_addresses = !cells || std::ranges::any_of(*cells, &Cell::is_code_address);
    if (!holds_addresses || !edited_) return append_attribute(records, old);
    if (old.id == kExitOffsets) return append_exits(records);
    if (!resized_) return append_attribute(records, old);
    if (listed_.origin || !cells) {
      blame(listed_.at, "code has moved, and the listing lacks the kernel's attribute ",
            Hex{old.id},
            ", which may hold code addresses; keep the `.attribute` lines that `dis` prints");
    }
  }

  void place_attributes() {
    if (own_.info != 0) {
      section(own_.info).content = elf::Content(attribute_records());
    } else if (!info_.attributes.empty()) {
      blame(info_.attributes[0].at, "the cubin has no place for this function's attributes");
    }
  }

  // Each old record gives its place to the listing's next one of that kind, so that the order
  // holds.
  Buffer attribute_records() {
    Buffer records;
    std::vector<const ListedAttribute*> open;
    for (const ListedAttribute& listed : info_.attributes) open.push_back(&listed);
    const auto append = [&](const ListedAttribute& listed) {
      listed.lists_all_exits ? append_exits(records) : append_resolved(records, cubin_, listed);
    };
    bool has_exits = std::ranges::count(info_.attributes, kExitOffsets, &ListedAttribute::id) != 0;
    const elf::Model::Section& info = section(own_.info);
    for_each_attribute(info.content.bytes(), info.name, [&](const Attribute& old) {
      if (const auto next = std::ranges::find(open, old.id, &ListedAttribute::id);
          next != open.end()) {
        append(**next);
        open.erase(next);
      } else if (describes_parameters(old.id) ? !states_parameters() : base_ == ir::Base::kBlank) {
        append_attribute(records, old);
      } else if (info_.attributes.empty()) {
        has_exits |= old.id == kExitOffsets;
        inherit(old, records);
      }
    });
    for (const ListedAttribute* listed : open) append(*listed);
    if (!has_exits && edited_ && cubin_.is_entry(kernel_)) append_exits(records);
    return records;
  }

  bool states_parameters() const {
    return std::ranges::any_of(info_.attributes, describes_parameters, &ListedAttribute::id);
  }

  void place_own_bank() {
    if (info_.own_bank && own_.own_bank == 0) {
      if (!listed_.is_entry)
        blame(info_.own_bank->at, "a new device function has no bank of its own");
      if (cubin_.has_bank(kOwnBank))
        blame(info_.own_bank->at, "the module has this bank for all its kernels");
      const bool is_linked = cubin_.elf.header.e_type != ET_REL;
      const Elf64_Shdr header{.sh_type = is_linked ? SHT_PROGBITS : kRelocatableBank + kOwnBank,
                              .sh_flags = SHF_ALLOC,
                              .sh_addralign = 8};
      own_.own_bank =
          cubin_.add_section(kernel_, concat(kBankPrefix, kOwnBank, "."), header,
                             own_.parameter_bank != 0 ? own_.parameter_bank : own_.text);
      cubin_.section_symbol(own_.own_bank);
    }
    if (info_.own_bank) {
      section(own_.own_bank).content = elf::Content(Bytes(info_.own_bank->value));
      return;
    }
    const bool may_read_it = listed_.origin || needs_.banks.contains(kOwnBank);
    if (own_.own_bank != 0 && ((resized_ && may_read_it) || base_ == ir::Base::kSkeleton)) {
      blame(listed_.at,
            "the listing lacks the kernel's own bank, which may hold code addresses; keep the "
            "`.constant 2` lines that `dis` prints");
    }
  }

  void check_banks() {
    const auto check = [&](unsigned bank, const char* at) {
      // The linker has made a bank 2 only for the functions that it knew.
      const bool is_shared =
          cubin_.has_bank(bank) && (bank != kOwnBank || base_ != ir::Base::kBlank);
      if (bank < kOwnBank || is_shared || (bank == kOwnBank && own_.own_bank != 0)) return;
      Fault fault{at, concat("constant bank ", bank, " is not defined")};
      if (base_ == ir::Base::kBlank)
        fault.hints = {
            "it belongs to the kernel's module: use `patch`, or assemble what `dis --module` "
            "prints"};
      throw fault;  // NOLINT(misc-throw-by-value-catch-by-reference)
    };
    for (const ExternBank& named : info_.module_banks) check(named.bank, named.at);
    // In relocatable code, the linker says which bank an instruction reads.
    if (cubin_.elf.header.e_type == ET_REL) return;
    for (const auto& [bank, index] : needs_.banks) check(bank, info_.lines[index]);
  }

  void place_parameters() {
    if (!info_.parameters) return;
    const auto& [parameters, at] = *info_.parameters;
    const elf::Model::Section& info = section(own_.info);
    if (states_parameters() && read_parameters(info.content.bytes(), info.name) != parameters) {
      throw Fault{at,
                  "the `.param` lines disagree with the kernel's attributes",
                  {"delete its KPARAM_INFO, CBANK_PARAM_SIZE and PARAM_CBANK lines, and they "
                   "are made afresh"}};
    }
    set_parameters(cubin_, kernel_, parameters);
  }

  void place_resources() {
    auto growth = fit_resources(cubin_, installer_.records_, kernel_, listed_, needs_, notes_);
    if (growth && base_ != ir::Base::kBlank) installer_.outgrown_.push_back(std::move(*growth));
    if (!edited_)
      installer_.unedited_.push_back(
          {kernel_, &listed_, installer_.records_.get(kernel_, kRegisterCount)});
  }

  // Hand-written code does without some marks, and an edit leaves it so.
  void note_old_marks() {
    if (edited_ && base_ == ir::Base::kOldCode)
      old_gaps_ = find_missing_marks(cubin_, kernel_, listed_.table.value().impl(),
                                     {cubin_.generation(), cubin_.code_of(kernel_)});
  }

  void place_marks() {
    if (!is_new_code()) return;
    const isa::Table& table = listed_.table.value().impl();
    for (const KernelMark mark : find_missing_marks(cubin_, kernel_, table, info_.instructions())) {
      if (std::ranges::count(old_gaps_, mark) != 0) continue;
      const auto note = add_mark(cubin_, kernel_, table, mark);
      if (note && base_ != ir::Base::kBlank) notes_.push_back({listed_.at, *note});
      if (!cubin_.is_entry(kernel_) && cubin_.elf.header.e_type != ET_REL)
        installer_.marked_.push_back({kernel_, &table, mark});
    }
  }

  Installer& installer_;
  EditableCubin& cubin_;
  std::size_t kernel_;
  ir::Base base_;
  KernelSections& own_;
  const ir::Function& listed_;
  const KernelInfo& info_;
  std::vector<Fault>& notes_;
  sass::Roles& roles_;
  CodeExtent old_extent_;
  bool resized_;
  bool edited_;
  sass::Needs needs_;
  std::vector<KernelMark> old_gaps_;
};

Installer::Installer(EditableCubin cubin, ir::Base base)
    : cubin_(std::move(cubin)),
      base_(base),
      has_parameters_last_(has_parameters_last(cubin_.elf)),
      old_calls_(find_calls(cubin_)),
      records_(cubin_),
      anchors_(find_anchors(cubin_)) {}

void Installer::add_variable(const ir::Variable& variable) {
  has_grown_ |= nvidia::add_variable(cubin_, variable);
}

std::size_t Installer::add_function(const ir::Function& listed) {
  const std::string& name = listed.name.value();
  if (cubin_.find_symbol(name))
    blame(listed.at, "the module has a `", printable(name), "` already");
  if (!old_banks_) old_banks_ = digest_banks(cubin_);
  for (const auto& [at, bank, digest] : info_of(listed).module_banks) {
    if (base_ != ir::Base::kBlank && digest && *digest != (*old_banks_)[bank])
      blame(at, "this code was printed from a module with another bank ", bank);
  }
  has_grown_ = true;
  anchors_.emplace_back();
  return nvidia::add_function(cubin_, records_, name, listed.is_entry);
}

std::vector<std::string_view> Installer::names() const {
  std::vector<std::string_view> all;
  for (std::size_t i = 0; i < cubin_.kernels.size(); ++i) all.push_back(cubin_.name_of(i));
  return all;
}

bool Installer::install(std::size_t kernel, const ir::Function& listed, std::vector<Fault>& notes,
                        Faults& faults) {
  notes.insert(notes.end(), listed.notes.begin(), listed.notes.end());
  table_ = &listed.table.value().impl();
  link_symbols(cubin_, listed, faults);
  Installation installation(*this, kernel, listed, notes);
  installation.run(faults);
  return installation.is_edited();
}

// A bank has the table if it holds the old code's targets there. A skeleton has no old code, only
// the digest.
void Installer::write_table(const LinkedTable& table) {
  const Bytes entries = bytes_of_all(table.listed->entries);
  const std::uint32_t offset = table.listed->offset;
  bool written = false;
  for (const std::size_t index : cubin_.linked_banks_of(table.kernel)) {
    elf::Content& bank = cubin_.elf.sections[index].content;
    if (!fits(bank.bytes(), offset, entries.size())) continue;
    const Bytes old = bank.bytes().subspan(offset, entries.size());
    bool is_ours = true;
    for (std::size_t at = 0; at < old.size(); at += sizeof offset)
      is_ours &= table.old_targets.contains(read_at<std::uint32_t>(old, at, "a word"));
    if (base_ == ir::Base::kOldCode ? !is_ours : digest_of(old) != table.listed->digest) continue;
    std::ranges::copy(entries, bank.edit().data() + offset);
    written = true;
  }
  if (!written)
    fail(quote_name(cubin_.name_of(table.kernel)), " has no jump table at ", Hex{offset},
         " of bank 2");
}

// The registers that unedited kernels need, where their listings state too few.
std::map<std::size_t, unsigned> Installer::find_shortages() const {
  std::map<std::size_t, unsigned> shortages;
  for (const auto& [kernel, listed, registers] : unedited_) {
    const isa::Table& table = listed->table.value().impl();
    sass::Roles roles(table);
    const unsigned needed = sass::needs_of(table, roles, info_of(*listed).instructions()).registers;
    if (needed > registers) shortages[kernel] = needed;
  }
  return shortages;
}

// Only old code shows which calls are old. Otherwise, all among the image's own functions count so.
void Installer::fit_new_calls(std::vector<std::string>& notes) {
  if (table_ == nullptr) return;
  if (base_ != ir::Base::kOldCode) {
    old_calls_ = find_calls(cubin_);
    std::erase_if(old_calls_,
                  [&](auto call) { return std::max(call.first, call.second) >= old_kernels_; });
  }
  fit_callees(cubin_, records_, old_calls_, old_kernels_, *table_, notes);
}

// The indices of sections and symbols change here, so this comes last.
void Installer::write_reshaped(ir::Installed& image) {
  for (const auto& [kernel, count] : find_shortages())
    raise_registers(cubin_, records_, kernel, count, image.notes);
  for (elf::Model::Section& section : cubin_.elf.sections) {
    if (is_companion(section.name)) section = {};
  }
  if (std::exchange(image.has_companions, false)) image.notes.emplace_back(kWithoutCompanions);
  remove_functions(cubin_, removed_);
  image.bytes = write_arranged(std::move(cubin_.elf), old_sections_, has_parameters_last_);
}

ir::Installed Installer::finish(std::uint64_t original) && {
  ir::Installed image;
  for (const LinkedTable& table : tables_) write_table(table);
  for (const Growth& growth : outgrown_) fit_callers(cubin_, records_, growth, image.notes);
  fit_new_calls(image.notes);
  // The linker passes a device function's marks on to the kernels that may call it.
  for (const auto& [function, table, mark] : marked_) {
    for (const std::size_t entry : cubin_.entries_that_reach(function)) {
      if (auto note = add_mark(cubin_, entry, *table, mark))
        image.notes.push_back(std::move(*note));
    }
  }
  if (!moves_.empty()) {
    move_debug_addresses(cubin_, [&](std::size_t kernel, std::uint64_t offset) {
      const auto map = moves_.find(kernel);
      return map != moves_.end() ? map->second(offset) : offset;
    });
  }
  for (const auto& [kernel, map] : moves_) {
    std::vector<std::size_t> symbols = cubin_.kernels[kernel].other_symbols;
    if (cubin_.kernels[kernel].symbol != 0) symbols.push_back(cubin_.kernels[kernel].symbol);
    for (const std::size_t symbol : symbols) {
      Elf64_Sym& entry = cubin_.elf.symbols[symbol].entry;
      std::uint64_t end = map(entry.st_value + entry.st_size);
      if (new_functions_.contains(kernel) && symbol != cubin_.kernels[kernel].symbol)
        end = std::min(end, new_functions_.at(kernel));
      entry.st_value = map(entry.st_value);
      entry.st_size = std::max(end, entry.st_value) - entry.st_value;
    }
  }

  image.has_companions =
      std::ranges::any_of(cubin_.elf.sections, is_companion, &elf::Model::Section::name);
  if (has_grown_ || !removed_.empty()) {
    write_reshaped(image);
    return image;
  }
  image.bytes = elf::write(std::move(cubin_.elf));
  if (digest_of(image.bytes) == original) return image;

  // Only now is it known that the image has changed, and need not come back as it was.
  const std::map<std::size_t, unsigned> shortages = find_shortages();
  if (!image.has_companions && shortages.empty()) return image;
  EditableCubin changed(elf::Model(image.bytes), cubin_.sm);
  FunctionRecords records(changed);
  for (const auto& [kernel, count] : shortages)
    raise_registers(changed, records, kernel, count, image.notes);
  if (std::exchange(image.has_companions, false)) {
    drop_companions(changed.elf);
    image.notes.emplace_back(kWithoutCompanions);
  }
  image.bytes = elf::write(std::move(changed.elf));
  return image;
}

}  // namespace unkern::nvidia
