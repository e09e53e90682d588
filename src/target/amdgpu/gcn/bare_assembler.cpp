
#include "ir/function.h"
#include "target/amdgpu/gcn/assembler.h"
#include "target/amdgpu/gcn/bare_code.h"

namespace unkern::gcn {
namespace {

class BareAssembler {
 public:
  BareAssembler(const Table& table, Wave wave) : assembler_(table, wave) {}

  Buffer assemble(const Source& source) && {
    Faults faults;
    for (std::string_view rest = source.code(); !rest.empty();) {
      const std::string_view line = take_line(rest);
      faults.attempt([&] { read_line(line); });
    }
    if (version_ == 2) faults.attempt([&] { blame_missing_end(); });
    for (const Branch& branch : branches_) faults.attempt([&] { resolve(branch); });
    source.report(std::move(faults.list));
    return std::move(code_);
  }

 private:
  struct Branch {
    std::size_t offset;
    std::string_view label;
  };

  void read_line(std::string_view line) {
    // llvm-mc's comments start with a semicolon, or at the start of a line with `#`.
    line = trim(line.substr(0, line.find(';')));
    if (line.empty() || line.front() == '#') return;
    std::size_t size = name_size(line);
    for (; size != 0 && line.substr(size).starts_with(':'); size = name_size(line)) {
      if (!labels_.emplace(line.substr(0, size), code_.size()).second)
        blame(line.data(), "there is a label of this name already");
      line = trim(line.substr(size + 1));
    }
    if (line.empty()) return;
    const std::string_view name = line.substr(0, size);
    if (name.starts_with('.') && read_directive(name, trim(line.substr(size)))) return;
    if (code_.size() % 4 != 0)
      blame(line.data(), "an instruction must start at a multiple of 4 bytes");

    const Encoded encoded = assembler_.assemble(line, checking_of_listing(version_));
    if (encoded.fixup && encoded.fixup->kind != Fixup::Kind::kBranch) {
      blame(encoded.fixup->expression.data(), "bare code has no symbols, and `",
            encoded.fixup->expression, "` is no register or number");
    }
    if (encoded.fixup) branches_.push_back({code_.size(), encoded.fixup->expression});
    append(code_, encoded.bytes());
  }

  bool read_directive(std::string_view name, std::string_view operands) {
    if (equal_ignoring_case(name, ".byte")) {
      read_data(operands, 1);
    } else if (equal_ignoring_case(name, ".long")) {
      read_data(operands, 4);
    } else if (equal_ignoring_case(name, ".zero")) {
      const std::uint64_t count = parse_integer(operands).value_or(-1);
      if (count > zeros_left_) blame(operands.data(), "expected a number from 0 to ", zeros_left_);
      zeros_left_ -= count;
      code_.resize(code_.size() + count);
    } else if (equal_ignoring_case(name, ".version")) {
      const std::int64_t version = parse_integer(operands).value_or(0);
      if (version != 1 && version != 2) blame(operands.data(), "expected version 1 or 2");
      if (version_ == 2) blame_missing_end();
      version_ = version;
      version_at_ = name.data();
    } else if (equal_ignoring_case(name, ".end")) {
      if (!operands.empty()) blame(operands.data(), "expected the end of the line");
      version_ = 0;
    } else {
      return false;
    }
    return true;
  }

  [[noreturn]] void blame_missing_end() const {
    blame(version_at_, "this listing has been cut off: one of version 2 closes with `.end`");
  }

  void read_data(std::string_view items, unsigned size) {
    do {
      const std::string_view item = trim(take_until(items, ','));
      const std::int64_t value = parse_integer(item).value_or(-1);
      if (value >> 8 * size != 0) blame(item.data(), "expected a number of ", 8 * size, " bits");
      append(code_, bytes_of(value).first(size));
    } while (!items.empty());
  }

  void resolve(const Branch& branch) {
    const auto label = labels_.find(branch.label);
    if (label == labels_.end())
      blame(branch.label.data(), "there is no label `", branch.label, "`");
    const auto distance = static_cast<std::int64_t>(label->second - branch.offset);
    if (distance % 4 != 0) blame(branch.label.data(), "this label is not at a multiple of 4 bytes");
    const auto field = branch_field(distance);
    if (!field) {
      blame(branch.label.data(), "the branch does not reach: `", branch.label, "` is ",
            std::abs(distance), " bytes away, and a branch goes 128 KiB at most");
    }
    write_at(code_, branch.offset, *field, "a branch");
  }

  CachingAssembler assembler_;
  unsigned version_ = 0;
  const char* version_at_ = nullptr;
  Buffer code_;
  std::size_t zeros_left_ = ir::kMostDataInCode;
  std::unordered_map<std::string_view, std::size_t> labels_;
  std::vector<Branch> branches_;
};

}  // namespace

Buffer assemble_bare_code(const Source& source, const Table& table, Wave wave) {
  return BareAssembler(table, wave).assemble(source);
}

}  // namespace unkern::gcn
