#include "listing/kernel_reader.h"

#include "listing/data_reader.h"
#include "listing/directives.h"
#include "support/spelling.h"
#include "support/strings.h"
#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/cubin/parameters.h"

namespace unkern::listing {
namespace {

constexpr std::uint32_t kMostMemory = 16 << 20;
constexpr std::uint32_t kBankSize = 64 << 10;
constexpr std::uint32_t kGone = 0xdeadc0df;  // no offset: those are even, and far lower

class KernelReader {
 public:
  KernelReader(std::uint64_t base, sass::Assembler& assembler, KernelDraft& draft)
      : base_(base), assembler_(assembler), draft_(draft) {}

  void read(std::string_view lines, Faults& faults) {
    assembler_.begin(base_, draft_.legacy_spellings);
    while (!lines.empty()) {
      const std::string_view line = take_line(lines);
      faults.attempt([&] {
        if (!assembler_.take(line)) take_directive(line);
      });
    }
    assembler_.finish(faults, draft_.reschedule);
    draft_.words.assign(assembler_.words().begin(), assembler_.words().end());
    draft_.layout = assembler_.layout();
    if (!draft_.layout.is_wide()) draft_.packed = draft_.layout.pack(draft_.words);
    draft_.lines.assign(assembler_.lines().begin(), assembler_.lines().end());
    draft_.labelled.assign(assembler_.labelled().begin(), assembler_.labelled().end());
    draft_.label_uses.assign(assembler_.label_uses().begin(), assembler_.label_uses().end());
    draft_.raw_branch = assembler_.raw_branch();
    sort_labels();
    for (const auto& [index, text] : assembler_.remarks())
      faults.attempt([&, i = index, t = text] { take_remarks(i, LineReader(t)); });
    for (const std::string_view line : postponed_)
      faults.attempt([&] { take_with_labels(LineReader(line)); });
    if (!has_gone_entries_) return;
    for (AttributeDraft& attribute : draft_.attributes)
      faults.attempt([&] { drop_gone_entries(attribute); });
    std::erase_if(draft_.attributes, [](const AttributeDraft& attribute) {
      return attribute.value.empty() && !attribute.lists_all_exits;
    });
  }

 private:
  void take_directive(std::string_view text) {
    LineReader line(text);
    const char* at = line.at();
    if (line.accept(".origin")) {
      draft_.origin = read_origin(line);
    } else if (line.accept(".abi")) {
      state(draft_.abi, at, line.unsigned_number(kBankSize));
      if (!line.done()) draft_.inputs = line.digest();
    } else if (line.accept(".registers")) {
      state(draft_.registers, at,
            line.unsigned_number(sass::generation_of(draft_.target).most_registers));
    } else if (line.accept(".shared")) {
      state(draft_.shared, at, line.unsigned_number(kMostMemory));
    } else if (line.accept(".frame")) {
      state(draft_.frame, at, line.unsigned_number(kMostMemory));
    } else if (line.accept(".stack")) {
      state(draft_.stack, at,
            line.accept("unknown") ? nvidia::kUnboundedStack : line.unsigned_number(kMostMemory));
    } else if (line.accept(".param")) {
      take_parameter(line, at);
    } else if (line.accept(".fixed")) {
      draft_.fixed.push_back(assembler_.layout().entry(assembler_.words().size()));
      check_fixed(line, at, draft_.fixed.back(), has_moved_);
    } else if (line.accept(".extern")) {
      take_extern(line);
    } else {
      return postponed_.push_back(text);
    }
    line.expect_end();
  }

  void take_parameter(LineReader& line, const char* at) {
    if (!draft_.parameters) draft_.parameters = {{}, at};
    std::vector<Parameter>& list = draft_.parameters->value;
    const std::uint32_t end = list.empty() ? 0 : list.back().offset + list.back().size;
    const std::uint32_t size = line.unsigned_number(kBankSize);
    const std::uint64_t offset =
        line.accept(',') ? line.unsigned_number(kBankSize) : nvidia::usual_offset(end, size);
    if (offset < end || offset + size > kBankSize)
      blame(at, "a parameter must lie after the last one, and within the bank");
    list.push_back({static_cast<std::uint32_t>(offset), size});
  }

  void take_extern(LineReader& line) {
    const char* at = line.at();
    const std::string name = line.name();
    const bool is_bank =
        equal_ignoring_case(name.substr(0, nvidia::kBankPrefix.size()), nvidia::kBankPrefix);
    const auto bank =
        is_bank ? parse_number(name.substr(nvidia::kBankPrefix.size())) : std::nullopt;
    if (!bank || *bank >= 32) blame(at, "expected a constant bank, such as .nv.constant3");
    draft_.module_banks.push_back({at, static_cast<unsigned>(*bank)});
    if (!line.done()) draft_.module_banks.back().digest = line.digest();
  }

  void sort_labels() {
    for (const auto& [label, address] : assembler_.labels()) {
      const auto anchor = label.starts_with(".D") || label.starts_with(".d")
                              ? parse_number(label.substr(2))
                              : std::nullopt;
      if (anchor) draft_.anchors[*anchor] = address - base_;
      if (!label.starts_with('.')) draft_.functions[label] = address - base_;
    }
  }

  // "label", or "MNEMONIC(label)". An attribute may name an instruction that has been deleted.
  std::uint64_t read_address(LineReader& line, bool may_be_gone = false) {
    const std::string_view first = line.token("a number or a label");
    if (!line.accept('(')) return assembler_.address_of(first) - base_;
    const std::string_view label = line.token("a label");
    line.expect(')');
    if (const auto address = assembler_.address_of(first, label)) return *address - base_;
    const std::string problem = concat("no ", first, " follows ", label, " any more");
    if (!may_be_gone) blame(first.data(), problem);
    draft_.notes.push_back({first.data(), problem + ", so the attribute loses that entry"});
    has_gone_entries_ = true;
    return kGone;
  }

  // An entry that stayed would tell the driver something of the wrong instruction.
  void drop_gone_entries(AttributeDraft& attribute) {
    constexpr std::size_t kWord = sizeof(std::uint32_t);
    Buffer& value = attribute.value;
    const auto cells = [&] { return nvidia::Attribute{attribute.format, attribute.id, value}; };
    for (std::size_t at = value.size() / kWord * kWord; at != 0;) {
      if (read_at<std::uint32_t>(value, at -= kWord, "value") != kGone) continue;
      const auto entry = nvidia::entry_around(cells(), at);
      if (!entry) blame(attribute.at, "this attribute names an instruction that is gone");
      value.erase(value.begin() + entry->offset, value.begin() + entry->offset + entry->size);
      at = entry->offset;
      for (AttributeDraft& masks : draft_.attributes) {
        if (attribute.id == nvidia::kGroupOffsets && masks.id == nvidia::kGroupMasks &&
            unkern::fits(masks.value, at, kWord))
          masks.value.erase(masks.value.begin() + at, masks.value.begin() + at + kWord);
      }
    }
  }

  void take_remarks(std::size_t index, LineReader line) {
    const AddressReader addend = [&](LineReader& rest) {
      return draft_.label_uses.emplace_back(sass::LabelUse{index, read_address(rest)}).address;
    };
    while (line.accept("reloc")) {
      line.expect('(');
      draft_.relocations.push_back(read_relocation(line, draft_.layout.address(index), addend));
      line.expect(')');
    }
    line.expect_end();
  }

  void take_with_labels(LineReader line) {
    const char* at = line.at();
    Buffer stray;
    if (line.accept(".attribute")) {
      draft_.attributes.push_back(
          read_attribute(line, [&](LineReader& rest) { return read_address(rest, true); }));
    } else if (line.accept(".table")) {
      TableDraft& table = draft_.linked_tables.emplace_back(
          TableDraft{at, line.unsigned_number(kBankSize), line.digest()});
      while (line.accept(',')) table.entries.push_back(read_address(line));
      line.expect_end();
    } else if (line.accept(".constant")) {
      if (line.number() != nvidia::kOwnBank)
        blame(at, "a kernel has only bank ", nvidia::kOwnBank,
              " to itself; the others are its module's");
      line.expect_end();
      state(draft_.own_bank, at, {});
    } else if (!read_data(line, draft_.own_bank ? draft_.own_bank->value : stray, kBankSize,
                          address_)) {
      const std::string_view name = line.token("a directive");
      blame(at, "`", name, "` is no directive, and a label ends in `:`",
            suggestion(name, kDirectives));
    } else if (!draft_.own_bank) {
      blame(at, "data must follow a `.constant 2` line; a raw instruction is `.inst`");
    } else if (draft_.own_bank->value.size() > kBankSize) {
      draft_.own_bank->value = {};
      blame(at, "a constant bank holds at most ", kBankSize, " bytes");
    }
  }

  std::uint64_t base_;
  sass::Assembler& assembler_;
  KernelDraft& draft_;
  const AddressReader address_ = [this](LineReader& line) { return read_address(line); };
  std::vector<std::string_view> postponed_;  // until the labels are known
  bool has_moved_ = false;
  bool has_gone_entries_ = false;
};

}  // namespace

void read_kernel(std::string_view lines, std::uint64_t base, sass::Assembler& assembler,
                 KernelDraft& draft, Faults& faults) {
  KernelReader(base, assembler, draft).read(lines, faults);
}

}  // namespace unkern::listing
