// What a pass adds to a kernel or its module. Each is a change to the directives of its listing.

#include "driver/passes/growth.h"

#include <bit>

#include "driver/passes/session.h"
#include "support/fail.h"
#include "text/growth.h"
#include "text/lines.h"

namespace unkern {
namespace passes {

// The listing's own reader checks it, so that a wrong one raises at once.
std::string directive_of(const ir::Variable& variable) try {
  constexpr std::string_view kDigits = "0123456789abcdef";
  if (variable.data.size() > kMostInitialData)
    fail("a variable starts with at most ", kMostInitialData, " bytes of data");
  std::string line =
      concat(".variable ", quote_name(variable.name), ", ",
             variable.space == ir::Variable::Space::kGlobal ? "global, " : "constant, ",
             variable.size, variable.alignment != 0 ? concat(", ", variable.alignment) : "",
             variable.data.empty() ? "" : " = .hex ");
  for (const std::uint8_t byte : variable.data) line += {kDigits[byte >> 4], kDigits[byte & 15]};
  ir::Assembled scratch;
  LineReader reader(line);
  read_growth(reader, scratch);
  return line;
} catch (const Fault& fault) {
  fail("`", printable(variable.name), "`: ", fault.problem);
}

void Code::add_directives(std::string lines) {
  Marks& lead = lead_at(0);
  if (std::ranges::count(lead, lines, &ir::Mark::text) != 0) return;
  const auto is_of_code = [](const ir::Mark& mark) { return mark.is_label || mark.is_bound; };
  const Marks marks = cut_directives(std::move(lines));
  lead.insert(std::ranges::find_if(lead, is_of_code), marks.begin(), marks.end());
}

Code::Marks Code::cut_directives(std::string lines) {
  ir::Function function;
  Faults faults;
  cut_lines(keep(std::move(lines)), syntax().lines, function, faults);
  return std::move(function.marks);
}

void Code::replace_directive(std::string_view old, std::string lines) {
  for (std::size_t index = 0; index <= size(); ++index) {
    Marks& lead = lead_at(index);
    const auto mark =
        std::ranges::find(lead, old.data(), [](auto& one) { return one.text.data(); });
    if (mark == lead.end()) continue;
    const Marks marks = cut_directives(std::move(lines));
    lead.insert(lead.erase(mark), marks.begin(), marks.end());
    return;
  }
}

std::uint32_t Code::enlarge(const ir::Room& room) {
  if (room.size == 0) fail(name(), ": the size must not be 0");
  if (!std::has_single_bit(room.alignment)) fail(name(), ": an alignment is a power of two");
  const ir::Function listed = assemble();
  ir::Enlargement changes = within([&] { return name(); },
                                   [&] {
                                     return target_.enlarge(listed, {module_, kernel_}, room);
                                   });
  std::vector<Fragment> fragments;
  for (const auto& [index, lines] : changes.instructions) fragments.push_back(cut_fragment(lines));
  for (auto& [old, lines] : changes.directives)
    old.empty() ? add_directives(std::move(lines)) : replace_directive(old, std::move(lines));
  for (std::size_t i = fragments.size(); i-- > 0;)
    put(changes.instructions[i].first, std::move(fragments[i]), Placement::kAfter);
  live_.reset();
  note_edit();
  return changes.offset;
}

}  // namespace passes

void EditableKernel::add_global(std::string_view name, std::uint64_t size, Bytes data) const {
  session_->edit(module_, *kernel_, [&](passes::Code& code) {
    code.add_directives(passes::directive_of(
        {nullptr, std::string(name), ir::Variable::Space::kGlobal, size, 0, to_buffer(data)}));
  });
}

void EditableKernel::add_constant(std::string_view name, Bytes data) const {
  session_->edit(module_, *kernel_, [&](passes::Code& code) {
    code.add_directives(
        passes::directive_of({nullptr, std::string(name), ir::Variable::Space::kConstant,
                              data.size(), 0, to_buffer(data)}));
  });
}

std::uint32_t EditableKernel::add_parameter(std::uint32_t size) const {
  return session_->enlarge(module_, *kernel_, {ir::Room::Kind::kParameter, size, 1});
}

std::uint32_t EditableKernel::add_shared(std::uint32_t size, std::uint32_t alignment) const {
  return session_->enlarge(module_, *kernel_, {ir::Room::Kind::kShared, size, alignment});
}

std::uint32_t EditableKernel::add_frame(std::uint32_t size) const {
  return session_->enlarge(module_, *kernel_, {ir::Room::Kind::kFrame, size, 4});
}

}  // namespace unkern
