#include "target/nvidia/listing/bank_addresses.h"

#include <algorithm>
#include <set>

#include "support/text.h"
#include "target/nvidia/sass/instruction.h"

namespace unkern::nvidia {
namespace {

using Words = std::span<const std::uint32_t>;

constexpr std::size_t kEntrySize = sizeof(std::uint32_t);

// The linker gives an instruction the offset of its table less this, and has the index make up for
// it.
constexpr std::uint64_t kOffsetBias = 0x8000;

// The attribute has a branch's targets in the table's order, or else in another.
bool is_table(Words run, Words targets, bool in_any_order) {
  if (!in_any_order) return std::ranges::equal(run, targets);
  if (std::ranges::count(targets, run.front()) == 0) return false;
  return std::ranges::equal(std::multiset(run.begin(), run.end()),
                            std::multiset(targets.begin(), targets.end()));
}

// The indices of the runs of words that are just these targets.
std::vector<std::size_t> find_tables(Words words, Words targets) {
  std::vector<std::size_t> tables;
  for (const bool in_any_order : {false, true}) {
    for (std::size_t first = 0; !targets.empty() && first + targets.size() <= words.size();
         ++first) {
      if (!is_table(words.subspan(first, targets.size()), targets, in_any_order)) continue;
      tables.push_back(first);
      first += targets.size() - 1;
    }
    if (!tables.empty()) break;
  }
  return tables;
}

// The index, modulo the bias, of the word of bank 2 at which the instruction starts to read.
std::optional<std::size_t> word_read(const isa::Table& table, isa::Word word) {
  const auto place = sass::constant_read(table, word);
  if (!place || place->bank != kOwnBank) return {};
  return place->offset % kOffsetBias / kEntrySize;
}

std::set<std::size_t> words_read(const isa::Table& table, const sass::Code& code) {
  std::set<std::size_t> indices;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (const auto index = word_read(table, code.word(i))) indices.insert(*index);
  }
  return indices;
}

// The LDC that gives a jump its register.
std::optional<std::size_t> find_load(const isa::Table& table, const sass::Code& code,
                                     std::size_t jump) {
  constexpr std::size_t kReach = 256;
  const sass::Instruction user(table, code.word(jump));
  for (std::size_t i = jump; !user.values().empty() && i-- > jump - std::min(jump, kReach);) {
    const sass::Instruction load(table, code.word(i));
    if (!load.values().empty() && load.values()[0].is_same_register(user.values()[0]))
      return load.mnemonic() == "LDC" ? std::optional(i) : std::nullopt;
  }
  return {};
}

// In relocatable code, a symbol says where the table is that the instruction reads, and how long.
Words relocated_table(const EditableCubin& cubin, std::size_t kernel, Words bank,
                      std::uint64_t offset) {
  const KernelSections& own = cubin.kernels[kernel];
  if (own.rela == 0) return {};
  for (const elf::Relocation& relocation : cubin.elf.sections[own.rela].relocations()) {
    if (relocation.offset != offset || relocation.symbol >= cubin.elf.symbols.size()) continue;
    const elf::Model::Symbol& symbol = cubin.elf.symbols[relocation.symbol];
    if (symbol.section() == own.own_bank &&
        unkern::fits(bytes_of_all(bank), symbol.entry.st_value, symbol.entry.st_size))
      return bank.subspan(symbol.entry.st_value / kEntrySize, symbol.entry.st_size / kEntrySize);
  }
  return {};
}

// Before CUDA 10, and on Kepler, no attribute lists a jump's targets. Its table is then what lies
// between the word that it loads from and the next that any instruction reads. Empty unless all of
// that are places in the code.
Words undescribed_table(const EditableCubin& cubin, std::size_t kernel, const isa::Table& table,
                        const sass::Code& code, Words bank, const std::set<std::size_t>& read,
                        std::uint64_t jump) {
  const auto load = find_load(table, code, code.layout.index(jump));
  if (!load) return {};
  Words entries = relocated_table(cubin, kernel, bank, code.offset(*load));
  const auto first = word_read(table, code.word(*load));
  if (entries.empty() && cubin.elf.header.e_type != ET_REL && first && *first < bank.size()) {
    const auto next = read.upper_bound(*first);
    entries = bank.subspan(
        *first, std::min(next != read.end() ? *next : bank.size(), bank.size()) - *first);
  }
  while (!entries.empty() && entries.back() == 0) entries = entries.first(entries.size() - 1);
  const auto is_target = [&](std::uint32_t entry) { return entry != 0 && code.is_line(entry); };
  return std::ranges::all_of(entries, is_target) ? entries : Words();
}

std::vector<std::uint32_t> words_of(const EditableCubin& cubin, std::size_t section) {
  const Bytes bank = cubin.elf.sections[section].content.bytes();
  std::vector<std::uint32_t> words(bank.size() / kEntrySize);
  for (std::size_t i = 0; i < words.size(); ++i)
    words[i] = read_at<std::uint32_t>(bank, i * kEntrySize, "a word");
  return words;
}

// The linker folds equal tables into one, which then cannot follow either function.
bool is_read_by_another(const EditableCubin& cubin, std::size_t kernel, const isa::Table& table,
                        Words targets, std::size_t index) {
  const Bytes wanted = bytes_of_all(targets);
  for (std::size_t i = 0; i < cubin.kernels.size(); ++i) {
    const auto content = [&](std::size_t section) {
      return cubin.elf.sections[section].content.bytes();
    };
    if (i == kernel ||
        as_text(content(cubin.kernels[i].info)).find(as_text(wanted)) == std::string_view::npos)
      continue;
    if (!words_read(table, {cubin.generation(), cubin.code_of(i)}).contains(index)) continue;
    const std::vector<std::size_t> theirs = cubin.linked_banks_of(i);
    if (std::ranges::find_first_of(theirs, cubin.linked_banks_of(kernel)) != theirs.end())
      return true;
  }
  return false;
}

void doubt_jump(std::uint64_t jump, Words targets, std::string_view why, BankAddresses& found) {
  found.doubts.push_back({jump, concat("the table of the jump here ", why)});
  for (const std::uint32_t target : targets)
    found.doubts.push_back({target, concat("a jump leads here whose table ", why)});
}

// Functions that differ only in their types have equal tables, so here the code must say which it
// reads.
void find_linked_tables(const EditableCubin& cubin, std::size_t kernel, const isa::Table& table,
                        const sass::Code& code, std::span<const std::uint64_t> jumps,
                        BankAddresses& found) {
  std::set<std::vector<std::uint32_t>> banks;
  for (const std::size_t section : cubin.linked_banks_of(kernel))
    banks.insert(words_of(cubin, section));
  const std::set<std::size_t> read = words_read(table, code);
  auto branches = cubin.branch_targets(kernel);
  for (const std::uint64_t jump : jumps) {
    const Words targets = branches[jump];
    std::string_view why = "was not found";
    for (const Words words : banks) {
      for (const std::size_t first : find_tables(words, targets)) {
        const std::size_t index = first % (kOffsetBias / kEntrySize);
        if (!read.contains(index)) continue;
        why = is_read_by_another(cubin, kernel, table, targets, index) ? "is another function's too"
                                                                       : "";
        if (why.empty())
          found.linked_tables[first * kEntrySize].assign(&words[first],
                                                         &words[first] + targets.size());
      }
    }
    if (!why.empty()) doubt_jump(jump, targets, why, found);
  }
}

// A function pointer is an offset into a table of 64-bit entries, which begins with a 1 for the
// null pointer. Functions that this kernel cannot reach have a 0 or a 1 there.
void mark_function_table(Words words, const sass::Code& code, BankAddresses& found) {
  bool in_table = false;
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    const bool is_function =
        std::ranges::binary_search(code.symbols, words[i], {}, &sass::Symbol::offset);
    in_table = words[i + 1] == 0 && (words[i] == 1 || (in_table && (is_function || words[i] == 0)));
    if (!in_table || words[i] <= 1) continue;
    found.targets[i * kEntrySize] = words[i];
    found.has_function_table = true;
  }
}

// A kernel that only takes a function's address has the function and the table too.
bool has_idle_function(const sass::Code& code, const sass::CodeAddresses& addresses) {
  return std::ranges::any_of(code.symbols, [&](const sass::Symbol& function) {
    return std::ranges::find(addresses.callees, function.offset) == addresses.callees.end();
  });
}

}  // namespace

BankAddresses find_bank_addresses(const EditableCubin& cubin, std::size_t kernel,
                                  const isa::Table& table, const sass::Code& code,
                                  const sass::CodeAddresses& addresses) {
  BankAddresses found;
  const bool may_have_table =
      !addresses.pointer_calls.empty() || has_idle_function(code, addresses);
  if (addresses.table_jumps.empty() && !may_have_table) return found;
  const std::vector<std::uint32_t> words = words_of(cubin, cubin.kernels[kernel].own_bank);
  if (may_have_table) mark_function_table(words, code, found);
  if (addresses.table_jumps.empty()) return found;
  if (cubin.kernels[kernel].own_bank == 0) {
    find_linked_tables(cubin, kernel, table, code, addresses.table_jumps, found);
  } else {
    auto branches = cubin.branch_targets(kernel);
    const std::set<std::size_t> read =
        code.layout.is_wide() ? std::set<std::size_t>() : words_read(table, code);
    for (const std::uint64_t jump : addresses.table_jumps) {
      Words targets = branches[jump];
      if (targets.empty() && !code.layout.is_wide())
        targets = undescribed_table(cubin, kernel, table, code, words, read, jump);
      const std::vector<std::size_t> tables = find_tables(words, targets);
      if (tables.empty()) doubt_jump(jump, targets, "was not found", found);
      for (const std::size_t first : tables) {
        for (std::size_t i = first; i < first + targets.size(); ++i)
          found.targets[i * kEntrySize] = words[i];
      }
    }
  }
  return found;
}

}  // namespace unkern::nvidia
