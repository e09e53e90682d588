#include "support/fail.h"
#include "target/amdgpu/gcn/bare_code.h"
#include "target/amdgpu/gcn/memo.h"
#include "target/amdgpu/gcn/write.h"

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

  /// Once all have been added.
  void count() {
    before_.assign(1, 0);
    for (const std::uint64_t bits : bits_) before_.push_back(before_.back() + std::popcount(bits));
  }
  std::uint32_t number(std::size_t offset) const {
    return before_[offset / 256] + std::popcount(bits_[offset / 256] & (bit(offset) - 1));
  }

 private:
  static std::uint64_t bit(std::size_t offset) { return std::uint64_t{1} << offset / 4 % 64; }

  std::vector<std::uint64_t> bits_;
  std::vector<std::uint32_t> before_;
};

/// Also notes the size of the instruction at each dword.
Places find_labels(Bytes code, const Decoder& decoder, std::vector<std::uint8_t>& sizes) {
  std::vector<std::size_t> targets;
  for (std::size_t at = 0; at < code.size();) {
    at += decoder.skim(code.subspan(at), &sizes[at / 4]);
    if (at == code.size()) break;
    const Instruction instruction = decoder.decode(code.subspan(at));
    if (instruction.role == Role::kBranch) targets.push_back(at + instruction.branch_offset());
    at += sizes[at / 4] = instruction.size;
  }
  Places labels(code);
  for (const std::size_t target : targets) {
    if (target == code.size() || (target < code.size() && sizes[target / 4] != 0))
      labels.add(target);
  }
  labels.count();
  return labels;
}

}  // namespace

void put_hex_comment(const Instruction& instruction, std::uint64_t address, std::size_t column,
                     TextBuffer& out) {
  char* end =
      std::fill_n(out.reserve(256), kCommentColumn - std::min(column, kCommentColumn - 1), ' ');
  end = write(unkern::write_hex(write(end, "// "), address, 6), ":");
  const unsigned step = instruction.size < 4 ? 1 : 4;
  for (unsigned at = 0; at < instruction.size; at += step)
    end = unkern::write_hex(write(end, " "), instruction.word.get(8 * at, 8 * step), 2 * step);
  out.commit(end);
}

Wave choose_wave(const Processor& processor, bool wants_wave64) {
  if (wants_wave64 && !processor.has(Wave::k64)) fail(processor.name, " has no wave64");
  return wants_wave64 ? Wave::k64 : processor.default_wave();
}

void print_bare_code(Bytes code, const Table& table, const BareStyle& style,
                     const std::function<void(std::string_view)>& sink) {
  if (style.base % 4 != 0 || style.base + code.size() < style.base) {
    fail("the base address ", Hex{style.base},
         " must be a multiple of 4 and leave room for the code");
  }
  Printer printer(table, style.wave);
  std::vector<std::uint8_t> sizes(code.size() / 4 + 1);
  const Places labels = style.as_llvm ? Places(code) : find_labels(code, printer.decoder(), sizes);
  std::array<char, 32> name;
  const auto label_at = [&](std::size_t offset) {
    if (offset > code.size() || !labels.has(offset)) return std::string_view();
    return std::string_view(name.data(),
                            write_decimal(write(name.data(), ".L"), labels.number(offset)));
  };

  const auto put_text = [&](const Instruction& instruction, TextBuffer& text,
                            std::string_view label) {
    text.append("    ");
    return style.as_llvm ? printer.print_llvm(instruction, text)
                         : printer.print_source(instruction, text, label);
  };
  Memo memo(printer.decoder(), [&](const Instruction& instruction, TextBuffer& text) {
    const bool is_known = put_text(instruction, text, {});
    text.append("\n");
    return is_known;
  });

  TextBuffer out;
  for (std::size_t at = 0; at < code.size();) {
    if (out.size() >= kPieceSize) {
      sink(out.view());
      out.clear();
    }
    if (labels.has(at)) put(out, label_at(at), ":\n");
    if (const unsigned size = style.hex ? 0 : memo.print(code.subspan(at), out, sizes[at / 4]);
        size != 0) {
      at += size;
      continue;
    }
    const Instruction instruction = printer.decoder().decode(code.subspan(at));
    const std::size_t start = out.size();
    const bool is_branch = instruction.role == Role::kBranch;
    put_text(instruction, out, is_branch ? label_at(at + instruction.branch_offset()) : "");
    if (style.hex) put_hex_comment(instruction, style.base + at, out.size() - start, out);
    out.append("\n");
    at += instruction.size;
  }
  if (code.size() % 4 == 0 && labels.has(code.size())) put(out, label_at(code.size()), ":\n");
  sink(out.view());
}

}  // namespace unkern::gcn
