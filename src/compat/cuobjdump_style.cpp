// What `cuobjdump -sass` prints, line for line.

#include <atomic>
#include <system_error>

#include "compat/vendor_styles.h"
#include "input/impl.h"
#include "input/walk.h"
#include "support/text.h"
#include "target/nvidia/module.h"
#include "target/nvidia/sass/printer.h"

namespace unkern::compat {
namespace {

using container::EntryHeader;

struct KindText {
  std::uint16_t kind;
  std::string_view name;
  std::string_view options;  // the label of the options line, if it has one
};

constexpr KindText kKindTexts[] = {
    {EntryHeader::kPtx, "ptx", "ptxasOptions"},
    {EntryHeader::kElf, "elf"},
    {EntryHeader::kOldCubin, "cubin"},
    {EntryHeader::kNvvm, "nvvm", "nvvmOptions"},
    {EntryHeader::kIndex, "index"},
    {EntryHeader::kRelocatablePtx, "relocatable ptx", "ptxasOptions"},
    {EntryHeader::kTileIr, "tile ir", "tileIROptions"}};

std::string_view host_name(const EntryHeader& header) {
  if (header.has(EntryHeader::kLinux)) return "linux";
  if (header.has(EntryHeader::kMac)) return "mac";
  return header.has(EntryHeader::kWindows) ? "windows" : "<unknown>";
}

void print_entry(const Image& image, const container::FatbinEntry& entry, TextBuffer& out) {
  const EntryHeader& header = entry.header;
  const auto* known = std::ranges::find(kKindTexts, header.kind, &KindText::kind);
  const KindText kind = known != std::end(kKindTexts) ? *known : KindText{.name = "<unknown kind>"};
  const std::string title = concat("Fatbin ", kind.name, " code:");
  put(out, "\n", title, "\n", std::string(title.size(), '='), "\n");
  if (header.kind != EntryHeader::kIndex) put(out, "arch = ", image.arch, "\n");
  put(out, "code version = [", header.major_version, ",", header.minor_version, "]\n");
  put(out, "host = ", host_name(header), "\n");
  put(out, "compile_size = ", header.has(EntryHeader::k64Bit) ? 64 : 32, "bit\n");
  if (header.has(EntryHeader::kDebug)) put(out, "has debug info\n");
  if (header.has(EntryHeader::kAnyCompression)) put(out, "compressed\n");
  if (!entry.identifier.empty()) put(out, "identifier = ", printable(entry.identifier), "\n");
  if (!kind.options.empty() && header.options_offset != 0) {
    put(out, kind.options, " = ", printable(entry.options), "\n");
  }
}

/// The words stand in one column throughout an image, right of its longest instruction, so no
/// piece can be printed until all are measured. The threads that wait for that share the work.
class Column {
 public:
  std::size_t width(std::span<const Kernel* const> kernels, sass::Printer& printer) {
    for (std::size_t i = next_++; i < kernels.size(); i = next_++) {
      try {
        widen(printer.widest({printer.generation(), kernels[i]->code}));
      } catch (...) {
        finish_one();
        throw;
      }
      finish_one();
    }
    for (std::size_t done = done_; done < kernels.size(); done = done_) done_.wait(done);
    return widest_;
  }

 private:
  void widen(std::size_t width) {
    std::size_t known = widest_;
    while (known < width && !widest_.compare_exchange_weak(known, width)) {
    }
  }

  void finish_one() {
    ++done_;
    done_.notify_all();
  }

  std::atomic<std::size_t> next_;
  std::atomic<std::size_t> done_;
  std::atomic<std::size_t> widest_;
};

class CuobjdumpVisitor : public CubinVisitor {
 public:
  CuobjdumpVisitor(const Binary& binary, const DecodeOptions& options, std::span<Column> columns)
      : CubinVisitor(options), storage_(binary.impl().contents.storage), columns_(columns) {}

  void visit(const input::Piece& piece, TextBuffer& out) override {
    const auto& entry = storage_[piece.image.index].entry;
    if (piece.first && entry) print_entry(piece.image, *entry, out);
    if (piece.module != nullptr) print_code(piece, out);
  }

 private:
  void print_code(const input::Piece& piece, TextBuffer& out) {
    sass::Printer& printer = printer_for(*piece.module);
    const nvidia::Arch& target = nvidia::arch_of(*piece.module);
    if (piece.first) {
      put(out, "\n\tcode for ", target.name(), "\n");
      if (!target.old_layout) put(out, "\t.target\t", target.name(), "\n\n");
    }
    // The last cuobjdump that reads Kepler has each function disassembled alone, as bare words.
    const bool is_alone = target.sm < 50;
    const std::string flags = is_alone ? concat("    @\"EF_CUDA_SM", target.sm,
                                                " EF_CUDA_PTX_SM(EF_CUDA_SM", target.sm, ")")
                                       : "\t@\"" + target.header_flags();
    const std::size_t width =
        is_alone ? 0 : columns_[piece.image.index].width(piece.selected, printer);
    for (const Kernel* kernel : piece.kernels) {
      put(out, "\t\tFunction : ", printable(kernel->section_name), "\n");
      put(out, "\t.headerflags", flags, "\"\n");
      const sass::Code code(printer.generation(), kernel->code);
      printer.print_cuobjdump(code, out, is_alone ? printer.widest(code) : width);
      put(out, "\t\t..........\n\n\n");
    }
  }

  std::span<const container::Storage> storage_;
  std::span<Column> columns_;
};

/// cuobjdump announces every member of an archive, also those that hold no GPU code.
class MemberLines {
 public:
  MemberLines(const Binary& binary, const TextSink& sink)
      : members_(binary.impl().contents.members), sink_(sink) {
    if (members_.empty()) return;
    std::error_code unresolved;
    const auto path = std::filesystem::absolute(binary.impl().path, unresolved);
    archive_ = unresolved ? binary.name() : printable(path.native());
  }

  void print_up_to(std::size_t count) {
    while (printed_ < count) announce(++printed_);
    // Images that are linked in as data are numbered last, so their member comes up again.
    if (count != current_) announce(count);
  }

  void print_rest() {
    if (printed_ < members_.size()) print_up_to(members_.size());
  }

 private:
  /// `number` counts from 1. Zero stands for what lies before a broken first header.
  void announce(std::size_t number) {
    current_ = number;
    if (number != 0)
      sink_(concat("\nmember ", archive_, ":", printable(members_[number - 1]), ":\n"));
  }

  std::span<const std::string_view> members_;
  const TextSink& sink_;
  std::string archive_;
  std::size_t printed_ = 0;
  std::size_t current_ = 0;
};

}  // namespace

bool cuobjdump_shows(const Binary& binary, const Image& image, const Selection& selection) {
  const bool by_number = !selection.images.empty() || !selection.ids.empty();
  return by_number || !binary.impl().contents.storage[image.index].superseded;
}

Problems print_cuobjdump(const Binary& binary, const DecodeOptions& options, const TextSink& sink) {
  const auto& storage = binary.impl().contents.storage;
  std::vector<Column> columns(storage.size());
  MemberLines members(binary, sink);

  const auto access = [&](const Image& image) {
    if (!cuobjdump_shows(binary, image, options.selection)) return input::Access::kSkip;
    return image.kind == ImageKind::kCubin ? input::Access::kPieces : input::Access::kHeader;
  };
  const auto make_visitor = [&] {
    return std::make_unique<CuobjdumpVisitor>(binary, options, columns);
  };
  const auto emit = [&](const input::Piece& piece, std::string_view text) {
    members.print_up_to(storage[piece.image.index].members_begun);
    sink(text);
  };
  Problems problems = input::walk(binary, options, {access, make_visitor, emit});
  members.print_rest();
  return problems;
}

}  // namespace unkern::compat
