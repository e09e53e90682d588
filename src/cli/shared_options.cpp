#include "cli/shared_options.h"

#include <fstream>

#include "driver/listing/named_table.h"
#include "driver/listing/parser.h"
#include "input/files.h"
#include "input/impl.h"
#include "support/output_file.h"
#include "text/expression.h"

namespace unkern::cli {

void add_input(Arguments& arguments, std::string& file, Scope& scope, FileKind kind) {
  arguments
      .add("FILE", "", file,
           "Executable, library, object, archive, fatbin, cubin, bundle or code object; - is "
           "standard input")
      .required()
      .reads(kind);
  add_selection(arguments, scope);
}

void add_selection(Arguments& arguments, Scope& scope) {
  Selection& selection = scope.selection;
  arguments.add("--arch", "A", selection.archs,
                "Select an architecture; sm_90 includes sm_90a, and gfx90a gfx90a:xnack+");
  arguments.add("--image", "N", selection.images, "Select an image, counting from 0");
  arguments.add("--id", "ID", selection.ids, "Select a kernel by its id, IMAGE.N");
  arguments.add("-k,--kernel", "NAME", selection.names,
                "Select kernels by mangled name, demangled name or glob");
  arguments.add("-j,--jobs", "N", scope.threads, "Threads (default: all)");
}

void add_output(Arguments& arguments, std::string& path) {
  path = "-";
  arguments.add("-o,--output", "OUT", path, "Write to this file instead of standard output")
      .writes();
}

void add_scheduling(Arguments& arguments, SchedulingOptions& options) {
  arguments.flag("--allow-hazards", options.allow_hazards,
                 "Take edited kernels with hazards, or with doubtful resources");
  arguments.flag("--reschedule", options.reschedule,
                 "Work out every control code afresh; on AMD, insert the waits");
  arguments.add("--max-registers", "N", options.max_registers,
                "The most general registers that a kernel may end up with; virtual ones spill");
}

void add_macros(Arguments& arguments, MacroOptions& options) {
  arguments.add("-I", "DIR", options.include_directories, "A folder in which .include looks");
  const auto define = [&options](std::string_view text) {
    const std::string_view name = take_until(text, '=');
    const auto value = evaluate(text);
    if (!is_bare_name(name) || is_digit(name[0]) || !value)
      fail("--defsym: expected NAME=VALUE, with an integer as the value");
    options.symbols[std::string(name)] = *value;
  };
  arguments.add_option("--defsym", "NAME=VALUE", define, "Define a symbol, as .set does")
      .repeatable();
}

void check_is_not_included(const std::string& output, const InputFile& text,
                           const AssembleOptions& options) {
  // Only an output that holds text is worth expanding the macros once more.
  const auto is_text = [](std::string_view head) {
    return head.find('\0') == std::string_view::npos;
  };
  std::error_code missing;
  if (output == "-" || !std::filesystem::is_regular_file(output, missing)) return;
  std::array<char, 256> head{};
  const std::streamsize size = std::ifstream(output).read(head.data(), head.size()).gcount();
  if (size == 0 || !is_text({head.data(), static_cast<std::size_t>(size)}) ||
      !is_text(as_text(text.bytes())))
    return;
  const listing::Text expanded(as_text(text.bytes()), options);
  for (const auto& [path, file] : expanded.expansion.included().files())
    check_is_not_input(output, path);
}

Binary load_code(const std::string& file, const DecodeOptions& options, Purpose purpose) {
  return load_code(input::open_one(file), file, options, purpose);
}

Binary load_code(const InputFile& input, const std::string& path, const DecodeOptions& options,
                 Purpose purpose, const MacroOptions& macros) {
  if (!listing::is_listing(as_text(input.bytes()))) return input::read_binary(input, path);
  const auto& archs = options.selection.archs;
  return input.use([&](Bytes bytes) {
    return load_listing(as_text(bytes),
                        {.name = input.name(),
                         .default_arch = archs.size() == 1 ? archs[0] : "",
                         .table = options.table,
                         .threads = options.threads,
                         .macros = macros},
                        purpose);
  });
}

void TableOption::declare(Arguments& arguments) {
  arguments.add("--table", "T", path_, "Use this table file instead of the built-in one")
      .reads(FileKind::kTable);
}

std::optional<Table> TableOption::load() const {
  if (path_.empty()) return std::nullopt;
  return Table::load(path_);
}

Table TableOption::for_arch(std::string_view arch) const {
  return listing::named_table(arch, path_);
}

}  // namespace unkern::cli
