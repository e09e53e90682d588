#include "base/fail.h"
#include "gcn/bare_code.h"
#include "gcn/printer.h"
#include "gcn/write.h"

namespace unkern::gcn {
namespace {

/// Small enough to stay in the cache until it is written.
constexpr std::size_t kPieceSize = 128 << 10;
constexpr std::size_t kCommentColumn = 64;

/// A bit for each dword of the code, and one for its end.
class Places {
 public:
  explicit Places(Bytes code) : bits_(code.size() / 256 + 1) {}

  void add(std::size_t offset) { bits_[offset / 256] |= bit(offset); }
  bool has(std::size_t offset) const { return (bits_[offset / 256] & bit(offset)) != 0; }

  /// Keeps those that `other` has too, and numbers them.
  void keep(const Places& other) {
    before_.assign(1, 0);
    for (std::size_t i = 0; i < bits_.size(); ++i)
      before_.push_back(before_.back() + std::popcount(bits_[i] &= other.bits_[i]));
  }
  std::uint32_t number(std::size_t offset) const {
    return before_[offset / 256] + std::popcount(bits_[offset / 256] & (bit(offset) - 1));
  }

 private:
  static std::uint64_t bit(std::size_t offset) { return std::uint64_t{1} << offset / 4 % 64; }

  std::vector<std::uint64_t> bits_;
  std::vector<std::uint32_t> before_;
};

Places find_labels(Bytes code, const Decoder& decoder) {
  Places starts(code);
  Places targets(code);
  for (std::size_t at = 0; at < code.size();) {
    const Instruction instruction = decoder.decode(code.subspan(at));
    starts.add(at);
    if (const std::size_t target = at + instruction.branch_offset();
        instruction.role == Role::kBranch && target <= code.size()) {
      targets.add(target);
    }
    at += instruction.size;
  }
  starts.add(code.size());
  targets.keep(starts);
  return targets;
}

}  // namespace

void put_hex_comment(const Instruction& instruction, std::uint64_t address, std::size_t column,
                     TextBuffer& out) {
  char* end =
      std::fill_n(out.reserve(256), kCommentColumn - std::min(column, kCommentColumn - 1), ' ');
  end = write(isa::write_hex(write(end, "// "), address, 6), ":");
  const unsigned step = instruction.size < 4 ? 1 : 4;
  for (unsigned at = 0; at < instruction.size; at += step)
    end = isa::write_hex(write(end, " "), instruction.word.get(8 * at, 8 * step), 2 * step);
  out.commit(end);
}

Wave choose_wave(const Processor& processor, bool wants_wave64) {
  if (wants_wave64 && !processor.has(Wave::k64)) base::fail(processor.name, " has no wave64");
  return wants_wave64 ? Wave::k64 : processor.default_wave();
}

void print_bare_code(Bytes code, const Table& table, const BareStyle& style,
                     const std::function<void(std::string_view)>& sink) {
  if (style.base % 4 != 0 || style.base + code.size() < style.base) {
    base::fail("the base address ", base::Hex{style.base},
               " must be a multiple of 4 and leave room for the code");
  }
  Printer printer(table, style.wave);
  const Places labels = style.as_llvm ? Places(code) : find_labels(code, printer.decoder());
  std::array<char, 32> name;
  const auto label_at = [&](std::size_t offset) {
    if (offset > code.size() || !labels.has(offset)) return std::string_view();
    return std::string_view(name.data(),
                            write_decimal(write(name.data(), ".L"), labels.number(offset)));
  };

  TextBuffer out;
  for (std::size_t at = 0; at < code.size();) {
    if (labels.has(at)) base::put(out, label_at(at), ":\n");
    const Instruction instruction = printer.decoder().decode(code.subspan(at));
    const std::size_t start = out.size();
    out.append("    ");
    if (style.as_llvm) {
      printer.print_llvm(instruction, out);
    } else if (instruction.role == Role::kBranch) {
      printer.print_source(instruction, out, label_at(at + instruction.branch_offset()));
    } else {
      printer.print_source(instruction, out);
    }
    if (style.hex) put_hex_comment(instruction, style.base + at, out.size() - start, out);
    out.append("\n");
    at += instruction.size;
    if (out.size() < kPieceSize) continue;
    sink(out.view());
    out.clear();
  }
  if (code.size() % 4 == 0 && labels.has(code.size())) base::put(out, label_at(code.size()), ":\n");
  sink(out.view());
}

}  // namespace unkern::gcn
