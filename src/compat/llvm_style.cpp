// What `llvm-objdump -d` prints. It goes by symbols and not by functions: every section of code is
// cut at each symbol, and each stretch is decoded afresh, padding and all. It also decodes every
// kernel in the processor's usual wave size, whatever the descriptor says.

#include "compat/vendor_styles.h"
#include "input/impl.h"
#include "input/walk.h"
#include "support/hex_digits.h"
#include "target/amdgpu/code_object/banks.h"
#include "target/amdgpu/code_object/descriptor.h"
#include "target/amdgpu/listing/writer.h"
#include "target/amdgpu/module.h"

namespace unkern::compat {
namespace {

using Symbol = elf::Model::Symbol;

constexpr std::size_t kWordsColumn = 60;
constexpr std::size_t kLeastZerosSkipped = 8;

// Eight digits at once: each nibble gets a byte, and those above 9 the distance to the letters.
char* write_capitals(char* out, std::uint32_t word) {
  std::uint64_t nibbles = word;
  nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
  nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
  nibbles = (nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0f;
  const std::uint64_t letters = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;
  const std::uint64_t digits = __builtin_bswap64(nibbles + 0x3030303030303030 + letters * 7);
  std::memcpy(out, &digits, sizeof digits);
  return out + sizeof digits;
}

class LlvmWriter {
 public:
  LlvmWriter(const amdgpu::CodeObject& object, amdgpu::LinePrinter& tools, const ir::Spill& spill,
             TextBuffer& out)
      : object_(object), printer_(tools.printer), memo_(tools.memo), spill_(spill), out_(out) {}

  /// All code from one address to another. A section's heading comes with its first byte.
  void write(std::uint64_t start, std::uint64_t end) {
    const std::span<const std::size_t> sections = object_.loaded_sections();
    const auto end_of = [&](std::size_t i) {
      return object_.address_of(i) + object_.elf.sections[i].header.sh_size;
    };
    for (auto at = std::ranges::upper_bound(sections, start, {}, end_of);
         at != sections.end() && object_.address_of(*at) < end; ++at) {
      if ((object_.elf.sections[*at].header.sh_flags & SHF_EXECINSTR) == 0) continue;
      enter(*at);
      if (start <= base_) put_heading(*at);
      for (std::uint64_t address = std::max(start, base_); address < std::min(end, end_of(*at));)
        address = put_stretch(address, std::min(end, end_of(*at)));
    }
  }

  void put_heading(std::size_t section) {
    put(out_, "\nDisassembly of section ", printable(object_.elf.sections[section].name), ":\n");
  }

 private:
  /// Those at one address. LLVM shows the last by name, and branches to the first with no type.
  struct Place {
    std::uint64_t address;
    std::uint64_t next;
    std::string name;
    std::string label;
    unsigned type = STT_FUNC;
  };

  void enter(std::size_t section) {
    section_ = section;
    base_ = object_.address_of(section);
    shown_base_ = object_.is_linked() ? 0 : base_;
    place_ = target_ = {};
  }

  Place place_of(std::uint64_t address) const {
    const std::span<const std::uint32_t> symbols = object_.symbols_by_address();
    const auto address_of = [&](std::uint32_t i) {
      return object_.address_of(object_.elf.symbols[i]);
    };
    const std::size_t home = object_.is_linked() ? object_.section_at(address) : 0;
    const std::size_t section = home != 0 ? home : section_;
    const std::uint64_t start = object_.address_of(section);
    const std::uint64_t end = start + object_.elf.sections[section].header.sh_size;
    auto at = std::ranges::upper_bound(symbols, address - start < end - start ? address : end - 1,
                                       {}, address_of);
    Place place{start, at == symbols.end() ? end : std::min(address_of(*at), end)};
    if (at != symbols.begin()) place.address = std::max(start, address_of(*std::prev(at)));
    std::string_view name;
    std::string_view label;
    for (; at != symbols.begin() && address_of(*std::prev(at)) == place.address; --at) {
      const Symbol& symbol = object_.elf.symbols[*std::prev(at)];
      const unsigned type = ELF64_ST_TYPE(symbol.entry.st_info);
      if (type == STT_NOTYPE && (label.empty() || symbol.name < label)) label = symbol.name;
      if (symbol.name < name) continue;
      name = symbol.name;
      place.type = type;
    }
    place.name = printable(name.empty() ? object_.elf.sections[section].name : name);
    place.label = printable(label);
    return place;
  }

  /// Returns where it has ended.
  std::uint64_t put_stretch(std::uint64_t start, std::uint64_t end) {
    place_ = target_ = place_of(start);
    banks_ = {};
    end = std::min(end, place_.next);
    if (start == place_.address) {
      out_.append("\n");
      out_.commit(write_hex(out_.reserve(32), start - shown_base_, 16));
      put(out_, " <", place_.name, ">:\n");
    }
    const Bytes rest = object_.elf.sections[section_].content.bytes().subspan(start - base_);
    const Bytes bytes = rest.first(end - start);
    if (place_.type == STT_OBJECT) {
      put_data(bytes, start);
      return end;
    }
    std::size_t at = place_.type == STT_LOOS && start == place_.address ? put_old_header(bytes) : 0;
    for (std::size_t next_spill = 0; at < bytes.size();) {
      if (at >= next_spill) {
        spill_(out_);
        next_spill = at + amdgpu::kSpillStep;
      }
      if (bytes[at] == 0) {
        const std::size_t zeros =
            std::min(as_text(bytes).find_first_not_of('\0', at), bytes.size()) - at;
        if (zeros >= kLeastZerosSkipped) {
          out_.append("\t\t...\n");
          at += zeros / 4 * 4;
          continue;
        }
      }
      at += put_instruction(rest.subspan(at), start + at);
    }
    return end;
  }

  std::size_t put_old_header(Bytes bytes) {
    put(out_, "; error decoding ", place_.name,
        ": code object v2 is not supported\n; decoding failed region as bytes\n");
    bytes = bytes.first(std::min(bytes.size(), amdgpu::kOldHeaderSize));
    for (const std::uint8_t byte : bytes) {
      char digits[8];
      write_capitals(digits, byte);
      put(out_, "\t.byte\t 0x", std::string_view(digits, 8).substr(byte < 16 ? 7 : 6), "\n");
    }
    return bytes.size();
  }

  void put_data(Bytes bytes, std::uint64_t address) {
    constexpr std::size_t kRow = 8;
    for (std::size_t at = 0; at < bytes.size(); at += kRow) {
      const Bytes row = bytes.subspan(at, std::min(kRow, bytes.size() - at));
      std::string text;
      put_piece(text, address - shown_base_ + at, 16);
      put(out_, padded(text, 8), ":");
      for (const std::uint8_t byte : row) {
        out_.append(" ");
        out_.commit(write_hex(out_.reserve(16), byte, 2));
      }
      text.assign(3 * (kRow - row.size()) + 9, ' ');
      for (const char c : as_text(row)) text += c >= ' ' && c <= '~' ? c : '.';
      put(out_, text, "\n");
    }
  }

  /// Returns its size.
  std::size_t put_instruction(Bytes code, std::uint64_t address) {
    const std::size_t start = out_.size();
    const unsigned size = banks_.are_set() ? 0 : memo_.print(code, out_);
    if (size == 0) return decode_instruction(code, address);
    put_comment(code.data(), size, address - shown_base_, out_.size() - start);
    out_.append("\n");
    return size;
  }

  std::size_t decode_instruction(Bytes code, std::uint64_t address) {
    gcn::Instruction instruction =
        printer_.decoder().decode(code, object_.processor().default_syntax());
    // Behind a dword that starts no instruction, LLVM tries the next one.
    if (instruction.form == nullptr) instruction.size = std::min<unsigned>(instruction.size, 4);
    const bool is_branch = instruction.role == gcn::Role::kBranch;
    const std::uint64_t target = address + instruction.branch_offset();
    if (is_branch && (target < target_.address || target >= target_.next))
      target_ = place_of(target);
    const bool is_labelled = is_branch && target == target_.address && !target_.label.empty();

    const std::size_t start = out_.size();
    out_.append("\t");
    const bool is_known =
        printer_.print_llvm(instruction, out_, is_labelled ? std::string_view(target_.label) : "");
    if (amdgpu::Banks::exist_on(object_.processor())) follow_banks(instruction, start + 1);
    put_comment(instruction.word.bytes(), instruction.size, address - shown_base_,
                out_.size() - start);
    // LLVM does not follow a branch that has an operand before its target.
    if (is_branch && is_known && !is_labelled && (instruction.word.get(23, 9) == 0x17f)) {
      put(out_, " <", target_.name);
      if (target != target_.address) put(out_, "+", Hex{target - target_.address});
      out_.append(">");
    }
    out_.append("\n");
    return instruction.size;
  }

  void follow_banks(const gcn::Instruction& instruction, std::size_t text_start) {
    if (banks_.are_set()) {
      const std::string text = banks_.annotate(out_.view().substr(text_start));
      out_.truncate(text_start);
      out_.append(text);
    }
    banks_.pass(printer_.decoder(), instruction);
  }

  // Nearly all instructions have one word or two, in no pattern, so both are always read and
  // written.
  void put_comment(const std::uint8_t* bytes, std::size_t size, std::uint64_t address,
                   std::size_t column) {
    char* end = out_.reserve(kWordsColumn + 4 * gcn::Word::kMostBytes + 32);
    std::memset(end, ' ', kWordsColumn);
    end += kWordsColumn - std::min(column, kWordsColumn);
    std::memcpy(end, "// 0000", 8);
    if (address >> 32 != 0) [[unlikely]]
      write_capitals(end + 3, address >> 16);
    end = write_capitals(end + 7, address);
    *end++ = ':';
    const auto write_word = [&](std::size_t index) {
      end[9 * index] = ' ';
      std::uint32_t word = 0;
      std::memcpy(&word, bytes + sizeof word * index, sizeof word);
      write_capitals(end + 9 * index + 1, word);
    };
    write_word(0);
    write_word(1);
    for (std::size_t i = 2; i < size / 4; ++i) write_word(i);
    for (std::size_t i = 0; i < size % 4; ++i) {
      *end++ = ' ';
      end = write_capitals(end, bytes[i] << 24U) - 6;
    }
    out_.commit(end + size / 4 * 9);
  }

  const amdgpu::CodeObject& object_;
  const gcn::Printer& printer_;
  gcn::Memo& memo_;
  const ir::Spill& spill_;
  TextBuffer& out_;
  std::size_t section_ = 0;
  std::uint64_t base_ = 0;
  std::uint64_t shown_base_ = 0;  // what is taken from an address before it is shown
  amdgpu::Banks banks_;
  Place place_{};
  Place target_{};  // of the last branch
};

// Each function has all up to the next one, so that the whole of an image leaves nothing out.
std::uint64_t share_start(const amdgpu::CodeObject& object, std::size_t index, bool is_whole) {
  if (index == object.functions.size()) return ~std::uint64_t{0};
  const amdgpu::FunctionSymbol& function = object.functions[index];
  if (is_whole && index == 0) return 0;
  return amdgpu::is_old_header(function.descriptor) ? function.descriptor_address
                                                    : function.address;
}

class LlvmVisitor : public input::Visitor {
 public:
  LlvmVisitor(const Binary& binary, const DecodeOptions& options)
      : binary_(binary), options_(options) {}

  void visit(const input::Piece& piece, TextBuffer& out) override {
    const Module& module = *piece.module;
    const amdgpu::CodeObject& object = amdgpu::object_of(module);
    amdgpu::LinePrinter& tools = printer_for(module.arch());
    LlvmWriter writer(object, tools, piece.spill, out);
    if (piece.first) {
      const bool is_bare = binary_.images().size() == 1 &&
                           module.bytes().size() == binary_.impl().file.bytes().size();
      put(out, "\n", is_bare ? binary_.name() : input::place_of(binary_, piece.image),
          ":\tfile format elf64-amdgpu\n");
      if (object.functions.empty()) writer.write(0, ~std::uint64_t{0});
    }
    const bool is_whole = piece.selected.size() == object.functions.size();
    for (const Kernel* const& kernel : piece.kernels) {
      const std::size_t index = kernel->number - 1;
      const std::size_t section = object.functions[index].section;
      const std::uint64_t start = share_start(object, index, is_whole);
      std::uint64_t end = share_start(object, index + 1, is_whole);
      if (!is_whole) {
        end =
            std::min(end, object.address_of(section) + object.elf.sections[section].header.sh_size);
        const bool is_first = &kernel == piece.selected.data() ||
                              object.functions[(&kernel)[-1]->number - 1].section != section;
        if (is_first && start != object.address_of(section)) writer.put_heading(section);
      }
      writer.write(start, end);
    }
  }

 private:
  amdgpu::LinePrinter& printer_for(const std::string& arch) {
    if (const auto known = printers_.find(arch); known != printers_.end()) return known->second;
    const Table table = target::choose_table(options_.table, arch);
    return printers_.try_emplace(arch, table, table.gcn()->processor().default_wave(), Style::kLlvm)
        .first->second;
  }

  const Binary& binary_;
  const DecodeOptions& options_;
  std::map<std::string, amdgpu::LinePrinter> printers_;
};

}  // namespace

Problems print_llvm(const Binary& binary, const DecodeOptions& options, const TextSink& sink) {
  const auto access = [](const Image& image) {
    return is_amd(image.kind) ? input::Access::kPieces : input::Access::kSkip;
  };
  return print_pieces(
      binary, options, access, [&] { return std::make_unique<LlvmVisitor>(binary, options); },
      sink);
}

}  // namespace unkern::compat
