#include <unkern/analysis.h>

#include "driver/listing/kernel_text.h"
#include "input/walk.h"
#include "support/fail.h"
#include "support/strings.h"

namespace unkern {
namespace {

// "LDG.128" is in "LDG.E.128", and "v_add_f32" in "v_add_f32_e32".
bool is_use(const ir::Syntax& syntax, std::string_view operation,
            std::span<const std::string_view> wanted) {
  const std::string_view name = take_until(operation, '.');
  if (!equal_ignoring_case(name, wanted[0]) && !equal_ignoring_case(syntax.stem(name), wanted[0]))
    return false;
  const std::vector<std::string_view> modifiers = split(operation, '.');
  return std::ranges::all_of(wanted.subspan(1), [&](std::string_view part) {
    return std::ranges::any_of(
        modifiers, [&](std::string_view own) { return equal_ignoring_case(own, part); });
  });
}

}  // namespace

Uses find_uses(const Binary& binary, const DecodeOptions& options, std::string_view mnemonic) {
  struct Visitor : input::Visitor {
    Visitor(const DecodeOptions& options, std::span<const std::string_view> parts)
        : targets(options.table), wanted(parts) {}
    void visit(const input::Piece& piece, TextBuffer& out) override {
      const ir::Syntax& syntax = targets.of(*piece.module).vendor.syntax();
      const auto is_it = [&](const listing::TextLine& line) {
        const std::size_t second = line.text.find(":: ");
        return line.is_instruction() &&
               (is_use(syntax, listing::operation_in(line.text), wanted) ||
                (second != std::string_view::npos &&
                 is_use(syntax, listing::operation_in(line.text.substr(second + 3)), wanted)));
      };
      for (const Kernel* kernel : piece.kernels) {
        if (std::ranges::any_of(listing::lines_of(targets, *piece.module, *kernel, text), is_it))
          put(out, kernel->id(), " ");
      }
    }
    target::Targets targets;
    std::span<const std::string_view> wanted;
    TextBuffer text;
  };
  const std::vector<std::string_view> wanted = split(mnemonic, '.');
  if (wanted.empty()) fail("expected a mnemonic, such as HMMA or v_fma_f32");
  Uses uses;
  const auto emit = [&](const input::Piece& /*piece*/, std::string_view ids) {
    for (const std::string_view id : split(ids, ' ')) uses.ids.emplace_back(id);
  };
  uses.problems = input::walk(binary, options,
                              {input::machine_code_in_pieces,
                               [&] { return std::make_unique<Visitor>(options, wanted); }, emit});
  return uses;
}

}  // namespace unkern
