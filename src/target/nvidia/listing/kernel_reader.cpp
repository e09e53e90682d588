#include "target/nvidia/listing/kernel_reader.h"

#include "support/fail.h"
#include "support/spelling.h"
#include "support/strings.h"
#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/cubin/variables.h"
#include "target/nvidia/listing/attribute_lines.h"
#include "target/nvidia/listing/directives.h"
#include "text/data_reader.h"
#include "text/growth.h"

namespace unkern::nvidia {
namespace {

constexpr std::uint32_t kMostMemory = 16 << 20;
constexpr std::uint32_t kGone = 0xdeadc0df;  // no offset: those are even, and far lower

class KernelReader {
 public:
  KernelReader(sass::Assembler& assembler, ir::Function& listed)
      : base_(listed.base),
        assembler_(assembler),
        listed_(listed),
        info_(listed.begin_assembling<KernelInfo>()) {}

  void read(Faults& faults) && {
    assembler_.assemble(
        listed_, [&](const ir::Mark& mark) { take_directive(mark); }, faults);
    info_.words.assign(assembler_.words().begin(), assembler_.words().end());
    info_.layout = assembler_.layout();
    if (base_ % info_.layout.granule() != 0)
      fail("the base address ", Hex{base_}, " must be a multiple of ", info_.layout.granule());
    if (!info_.layout.is_wide()) info_.packed = info_.layout.pack(info_.words);
    listed_.code = info_.layout.is_wide() ? bytes_of_all(info_.words) : info_.packed;
    listed_.word_size = info_.layout.word_size;
    info_.lines.reserve(info_.words.size());
    for (const ir::Instruction& instruction : listed_.instructions)
      info_.lines.push_back(instruction.line());
    info_.lines.resize(info_.words.size(), info_.lines.empty() ? listed_.at : info_.lines.back());
    info_.labelled.assign(assembler_.labelled().begin(), assembler_.labelled().end());
    info_.label_uses.assign(assembler_.label_uses().begin(), assembler_.label_uses().end());
    info_.raw_branch = assembler_.raw_branch();
    sort_labels();
    for (const auto& [index, text] : assembler_.remarks())
      faults.attempt([&, i = index, t = text] { take_remarks(i, LineReader(t)); });
    for (const sass::SymbolUse& use : assembler_.symbol_uses())
      faults.attempt([&] { take_symbol_use(use); });
    for (const std::string_view line : postponed_)
      faults.attempt([&] { take_with_labels(LineReader(line)); });
    listed_.has_trailer = !info_.attributes.empty();
    if (!has_gone_entries_) return;
    for (ListedAttribute& attribute : info_.attributes)
      faults.attempt([&] { drop_gone_entries(attribute); });
    std::erase_if(info_.attributes, [](const ListedAttribute& attribute) {
      return attribute.value.empty() && !attribute.lists_all_exits;
    });
  }

 private:
  void take_directive(const ir::Mark& mark) {
    LineReader line(mark.text);
    const char* at = line.at();
    if (line.accept(".origin")) {
      listed_.origin = read_origin(line);
    } else if (line.accept(".abi")) {
      state(info_.abi, at, line.unsigned_number(kBankSize));
      if (!line.done()) info_.inputs = line.digest();
    } else if (line.accept(".registers")) {
      state(info_.registers, at,
            line.unsigned_number(sass::generation_of(listed_.arch).most_registers));
    } else if (line.accept(".shared")) {
      state(info_.shared, at, line.unsigned_number(kMostMemory));
    } else if (line.accept(".frame")) {
      state(info_.frame, at, line.unsigned_number(kMostMemory));
    } else if (line.accept(".stack")) {
      state(info_.stack, at,
            line.accept("unknown") ? kUnboundedStack : line.unsigned_number(kMostMemory));
    } else if (line.accept(".param")) {
      take_parameter(line, at);
    } else if (line.accept(".fixed")) {
      info_.fixed.push_back(assembler_.layout().entry(mark.before));
      check_fixed(line, at, info_.fixed.back(), has_moved_);
    } else if (line.accept(".device")) {
      listed_.is_entry = false;
    } else if (line.accept(".extern")) {
      take_extern(line);
    } else if (!read_growth(line, listed_)) {
      return postponed_.push_back(mark.text);
    }
    line.expect_end();
  }

  void take_parameter(LineReader& line, const char* at) {
    if (!info_.parameters) info_.parameters = {{}, at};
    std::vector<Parameter>& list = info_.parameters->value;
    const std::uint32_t end = list.empty() ? 0 : list.back().offset + list.back().size;
    const std::uint32_t size = line.unsigned_number(kBankSize);
    const std::uint64_t offset =
        line.accept(',') ? line.unsigned_number(kBankSize) : usual_offset(end, size);
    if (offset < end || offset + size > kBankSize)
      blame(at, "a parameter must lie after the last one, and within the bank");
    list.push_back({static_cast<std::uint32_t>(offset), size});
  }

  void take_extern(LineReader& line) {
    const char* at = line.at();
    const std::string name = line.name();
    const bool is_bank = equal_ignoring_case(name.substr(0, kBankPrefix.size()), kBankPrefix);
    const auto bank = is_bank ? parse_number(name.substr(kBankPrefix.size())) : std::nullopt;
    if (!bank || *bank >= 32) blame(at, "expected a constant bank, such as .nv.constant3");
    info_.module_banks.push_back({at, static_cast<unsigned>(*bank)});
    if (!line.done()) info_.module_banks.back().digest = line.digest();
  }

  void sort_labels() {
    for (const auto& [label, address] : assembler_.labels()) {
      const auto anchor = label.starts_with(".D") || label.starts_with(".d")
                              ? parse_number(label.substr(2))
                              : std::nullopt;
      if (anchor) listed_.anchors[*anchor] = address - base_;
      if (!label.starts_with('.')) listed_.symbols[label] = address - base_;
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
    listed_.notes.push_back({first.data(), problem + ", so the attribute loses that entry"});
    has_gone_entries_ = true;
    return kGone;
  }

  // An entry that stayed would tell the driver something of the wrong instruction.
  void drop_gone_entries(ListedAttribute& attribute) {
    constexpr std::size_t kWord = sizeof(std::uint32_t);
    Buffer& value = attribute.value;
    const auto cells = [&] { return Attribute{attribute.format, attribute.id, value}; };
    for (std::size_t at = value.size() / kWord * kWord; at != 0;) {
      if (read_at<std::uint32_t>(value, at -= kWord, "value") != kGone) continue;
      const auto entry = entry_around(cells(), at);
      if (!entry) blame(attribute.at, "this attribute names an instruction that is gone");
      value.erase(value.begin() + entry->offset, value.begin() + entry->offset + entry->size);
      at = entry->offset;
      for (ListedAttribute& masks : info_.attributes) {
        if (attribute.id == kGroupOffsets && masks.id == kGroupMasks &&
            unkern::fits(masks.value, at, kWord))
          masks.value.erase(masks.value.begin() + at, masks.value.begin() + at + kWord);
      }
    }
  }

  void take_remarks(std::size_t index, LineReader line) {
    const AddressReader addend = [&](LineReader& rest) {
      return info_.label_uses.emplace_back(sass::LabelUse{index, read_address(rest)}).address;
    };
    while (line.accept("reloc")) {
      line.expect('(');
      listed_.relocations.push_back(
          read_relocation(line, info_.layout.address(index), kRelocations, addend));
      line.expect(')');
    }
    line.expect_end();
  }

  // Before sm_90, the vendor's tools write an addend only where there is one.
  void take_symbol_use(const sass::SymbolUse& use) {
    const auto& [kind, text, name, addend] = info_.symbol_uses.emplace_back(use).operand;
    const std::uint64_t offset = info_.layout.address(use.index);
    if (kind == sass::SymbolOperand::Kind::kConstant)
      return listed_.unresolved.push_back({offset, name.data()});
    const bool has_addend = addend != 0 || sass::sm_number(listed_.arch) >= 90;
    listed_.relocations.push_back(
        {offset,
         half_of_address(info_.layout.is_wide(), kind == sass::SymbolOperand::Kind::kHighHalf),
         {unquote_name(name), name.data()},
         has_addend ? std::optional(addend) : std::nullopt});
  }

  void take_pointer(LineReader& line) {
    ir::SymbolName variable = line.symbol();
    line.expect(',');
    const std::uint64_t offset = line.unsigned_number(~0U);
    line.expect(',');
    info_.pointers.push_back({std::move(variable), offset, read_address(line)});
    line.expect_end();
  }

  void take_with_labels(LineReader line) {
    const char* at = line.at();
    Buffer stray;
    if (line.accept(".attribute")) {
      info_.attributes.push_back(
          read_attribute(line, [&](LineReader& rest) { return read_address(rest, true); }));
    } else if (line.accept(".table")) {
      JumpTable& table = info_.linked_tables.emplace_back(
          JumpTable{at, line.unsigned_number(kBankSize), line.digest()});
      while (line.accept(',')) table.entries.push_back(read_address(line));
      line.expect_end();
    } else if (line.accept(".pointer")) {
      take_pointer(line);
    } else if (line.accept(".constant")) {
      if (line.number() != kOwnBank)
        blame(at, "a kernel has only bank ", kOwnBank, " to itself; the others are its module's");
      line.expect_end();
      state(info_.own_bank, at, {});
    } else if (!read_data(line, info_.own_bank ? info_.own_bank->value : stray, kBankSize,
                          address_)) {
      const std::string_view name = line.token("a directive");
      blame(at, "`", name, "` is no directive, and a label ends in `:`",
            suggestion(name, kDirectives));
    } else if (!info_.own_bank) {
      blame(at, "data must follow a `.constant 2` line; a raw instruction is `.inst`");
    } else if (info_.own_bank->value.size() > kBankSize) {
      info_.own_bank->value = {};
      blame(at, "a constant bank holds at most ", kBankSize, " bytes");
    }
  }

  std::uint64_t base_;
  sass::Assembler& assembler_;
  ir::Function& listed_;
  KernelInfo& info_;
  const AddressReader address_ = [this](LineReader& line) { return read_address(line); };
  std::vector<std::string_view> postponed_;  // until the labels are known
  bool has_moved_ = false;
  bool has_gone_entries_ = false;
};

}  // namespace

void read_kernel(sass::Assembler& assembler, ir::Function& listed, Faults& faults) {
  KernelReader(assembler, listed).read(faults);
}

}  // namespace unkern::nvidia
