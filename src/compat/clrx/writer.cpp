#include "compat/clrx/writer.h"

#include <ostream>

#include "support/fail.h"
#include "support/hex_digits.h"

namespace unkern::clrx {
namespace {

constexpr std::size_t kLargeText = 64 << 10;

std::string_view indent(Depth depth) { return {"        ", static_cast<std::size_t>(depth)}; }

/// Escapes a character at a time. A digit after a short octal escape must be escaped too.
class Escaper {
 public:
  static constexpr std::size_t kLongest = 4;

  char* operator()(char* out, unsigned char c) {
    constexpr std::string_view kLetters = "abtnvfr";
    const bool would_join = std::exchange(is_open_, false) && c >= '0' && c <= '7';
    if (c >= '\a' && c <= '\r') {
      *out++ = '\\';
      *out++ = kLetters[c - '\a'];
    } else if (c < ' ' || c > '~' || would_join) {
      *out++ = '\\';
      out = std::to_chars(out, out + kLongest - 1, c, 8).ptr;
      is_open_ = c < 64;
    } else {
      if (c == '"' || c == '\'' || c == '\\') *out++ = '\\';
      *out++ = static_cast<char>(c);
    }
    return out;
  }

 private:
  bool is_open_ = false;
};

/// How many bytes at the start repeat the first `unit` of them.
std::size_t run_size(Data data, std::size_t unit) {
  constexpr std::size_t kStride = 8;
  std::size_t end = unit;
  while (end + kStride <= data.size() && std::memcmp(&data[end - unit], &data[end], kStride) == 0)
    end += kStride;
  while (end < data.size() && data[end - unit] == data[end]) ++end;
  return end / unit * unit;
}

char* write_unit(char* out, std::uint8_t byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  *out++ = kDigits[byte >> 4];
  *out++ = kDigits[byte & 15];
  return out;
}

char* write_unit(char* out, std::uint32_t word) { return write_hex32(out, word); }

constexpr std::string_view kFormats[] = {".amd", ".amdcl2", ".gallium", ".rocm"};
static_assert(std::size(kFormats) == std::variant_size_v<Container>);

}  // namespace

void put_piece(TextBuffer& out, Digits digits) {
  out.append("0x");
  out.commit(write_hex(out.reserve(16), digits.value, digits.count));
}

void put_piece(TextBuffer& out, Quoted quoted) {
  Escaper escape;
  out.append("\"");
  for (const char c : quoted.text) out.commit(escape(out.reserve(Escaper::kLongest), c));
  out.append("\"");
}

std::string axes(unsigned bits) {
  std::string letters;
  for (unsigned axis = 0; axis < 3; ++axis) {
    if ((bits >> axis & 1) != 0) letters += "xyz"[axis];
  }
  return letters;
}

Writer::Writer(std::string_view format, std::string_view gpu_name, const Options& with,
               std::optional<Table> table, const TextSink& sink)
    : options(with), gpu(find_gpu(gpu_name)), sink_(sink), table_(std::move(table)) {
  if (!table_ || table_->arch() != gpu.processor.name) table_ = Table::built_in(gpu.processor.name);
  line(format, "\n.gpu ", gpu.name);
  if (options.lines.wave32) line(".wave32");
}

void Writer::setting_unless_zero(std::string_view name, std::uint64_t value) {
  if (value != 0) setting(name, value);
}

void Writer::sizes_unless_zero(std::string_view name, std::span<const std::uint32_t, 3> sizes) {
  if ((sizes[0] | sizes[1] | sizes[2]) != 0) setting(name, join(sizes, ", "));
}

void Writer::flags(std::uint32_t word, std::span<const Flag> all, std::string_view prefix) {
  for (const auto& [bit, name] : all) {
    if ((word >> bit & 1) != 0) setting(concat(prefix, name));
  }
}

void Writer::exceptions(std::uint32_t word, std::string_view prefix) {
  if (const unsigned mask = word >> 24 & 0x7f; mask != 0)
    setting(concat(prefix, "exceptions"), Digits{mask, 2});
}

void Writer::dimensions(std::uint32_t rsrc2, std::string_view prefix, bool always) {
  const std::string group = axes(rsrc2 >> 7);
  const std::string item = axes((2U << (rsrc2 >> 11 & 3)) - 1);
  setting(concat(prefix, "dims"), group, always || item != group ? ", " + item : "");
}

void Writer::argument(const Argument& argument, std::span<const std::uint64_t> numbers) {
  constexpr std::string_view kSpaces[] = {"", "local", "global", "constant"};
  constexpr std::string_view kAccesses[] = {"", "read_only", "write_only", "read_write"};
  constexpr std::string_view kUses[] = {", unused", ", rdonly", ", wronly", ""};
  const bool is_pointer = argument.space != Argument::Space::kNone;
  put(out_, "        .arg ", printable(argument.name), ", \"", printable(argument.type_name),
      "\", ", argument.type, is_pointer ? "*" : "");
  if (argument.type == "structure") put(out_, ", ", argument.structure_size);
  if (is_pointer) {
    const std::string qualifiers =
        concat(argument.is_const ? " const" : "", argument.is_restrict ? " restrict" : "",
               argument.is_volatile ? " volatile" : "");
    put(out_, ", ", kSpaces[static_cast<int>(argument.space)], ",",
        qualifiers.empty() ? " " : qualifiers);
  } else if (argument.type.starts_with("image")) {
    put(out_, ", ", kAccesses[static_cast<int>(argument.image_access)], ", ", argument.resource);
  }
  for (const std::uint64_t number : numbers) put(out_, ", ", number);
  line(kUses[static_cast<int>(argument.use)]);
}

// A line has eight bytes or four words. A run of whole lines that repeat one unit is a `.fill`.
template <typename Unit>
void Writer::units(Data data, std::string_view directive, Depth depth) {
  constexpr std::size_t kSize = sizeof(Unit);
  constexpr std::size_t kPerLine = kSize == 1 ? 8 : 4;
  const std::size_t count = data.size() / kSize;
  const auto unit = [&](std::size_t index) {
    return unkern::read_at<Unit>(data, index * kSize, "data");
  };
  for (std::size_t at = 0, end = 0; at < count; at = end) {
    end = at + run_size(data.subspan(at * kSize), kSize) / kSize;
    if (end - at >= kPerLine) {
      if (end != count) end -= end % kPerLine;
      line(indent(depth), ".fill ", end - at, ", ", kSize, ", ", Digits{unit(at), 2 * kSize});
      continue;
    }
    end = std::min(at + kPerLine, count);
    put(out_, indent(depth), directive);
    char* next = out_.reserve(kPerLine * (2 * kSize + 4) + 16);
    for (std::size_t i = at; i < end; ++i) {
      next = write_unit(std::copy_n(" 0x", 3, next), unit(i));
      *next++ = i + 1 < end ? ',' : '\n';
    }
    out_.commit(next);
    flush_if_large();
  }
}

void Writer::bytes(Data data, Depth depth) { units<std::uint8_t>(data, ".byte", depth); }

void Writer::words(Data data) {
  units<std::uint32_t>(data, ".int", Depth::kKernel);
  bytes(data.last(data.size() % 4));
}

void Writer::text(std::string_view text, Depth depth) {
  constexpr std::size_t kMostCharacters = 72;
  constexpr std::size_t kMostWithEscapes = 75;
  while (!text.empty()) {
    put(out_, indent(depth), ".ascii \"");
    char* end = out_.reserve(kMostWithEscapes + Escaper::kLongest);
    const char* limit = end + kMostWithEscapes;
    Escaper escape;
    for (const char c : text.substr(0, kMostCharacters)) {
      char* next = escape(end, c);
      if (next > limit) break;
      end = next;
      text.remove_prefix(1);
      if (c == '\n') break;
    }
    out_.commit(end);
    line("\"");
    flush_if_large();
  }
}

void Writer::block(std::string_view heading, Data data, Depth depth) {
  if (data.empty()) return;
  line(heading);
  bytes(data, depth);
}

CodePrinter& Writer::begin_code() {
  if (!table_) fail("there is no table for ", gpu.processor.name);
  if (!printer_) printer_.emplace(*table_->gcn(), options.lines, 0, out_, sink_);
  printer_->start_section(sections_++);
  return *printer_;
}

void Writer::kernel_code(Data code, std::span<const Relocation> relocations) {
  flush_if_large();
  if (!options.code || code.empty()) return;
  line("    .text");
  CodePrinter& printer = begin_code();
  for (const Relocation& relocation : relocations) printer.add(relocation);
  printer.print_whole(code);
}

void Writer::flush() {
  sink_(out_.view());
  out_.clear();
}

void Writer::flush_if_large() {
  if (out_.size() >= kLargeText) flush();
}

void print(const Container& container, const Options& options, const std::optional<Table>& table,
           const TextSink& sink) {
  const auto print_one = [&](const auto& parts) {
    Writer out(kFormats[container.index()], parts.gpu, options, table, sink);
    write(parts, out);
    out.flush();
  };
  std::visit(print_one, container);
}

void print(const Container& container, const Options& options, const TextSink& sink) {
  print(container, options, std::nullopt, sink);
}

void print(const Container& container, const Options& options, std::ostream& out) {
  print(container, options, [&](std::string_view text) {
    if (!(out << text)) fail("the stream takes no more text");
  });
}

void print(const Fragment& fragment, std::string_view gpu, const Options& options,
           const TextSink& sink) {
  Writer out(".rawcode", gpu, options, std::nullopt, sink);
  if (options.code) out.line(".text");
  out.flush();
  if (options.code) disassemble(fragment, out.gpu.processor.name, options.lines, sink);
}

}  // namespace unkern::clrx
