#include "editable/code.h"

#include <unkern/instruction.h>

#include "edit/load_listing.h"
#include "editable/line_text.h"
#include "input/impl.h"
#include "listing/outline.h"
#include "support/fail.h"

namespace unkern::editable {
namespace {

constexpr std::string_view kIndent = "    ";

}  // namespace

Code::Code(Tools& tools, Module module, const Kernel& kernel, std::string_view marked)
    : tools_(tools), module_(std::move(module)), kernel_(kernel) {
  const std::vector<Place> places =
      marked.empty() ? within([&] { return name(); }, [&] { return print(); }) : unmark(marked);
  if (!unkern::is_amd(module_.image().kind)) {
    layout_ = sass::generation_of(module_.arch()).layout.for_code(kernel_.code);
    rules_.emplace(table().impl());
  }

  const std::string_view text = printed_.view();
  std::size_t done = 0;
  lines_.reserve(places.size());
  for (const auto& [start, end, offset] : places) {
    Line line = cut_lead(text.substr(done, start - done));
    set_instruction(line, trim(text.substr(start, end - start)));
    line.original_offset = offset;
    has_modes_ |= is_amd() && sets_mode(line);
    lines_.insert(lines_.size(), line);
    done = end + 1;
  }
  const Line last = cut_lead(text.substr(done));
  tail_ = joined(last.lead, last.pins);
}

Code::~Code() = default;

std::vector<Code::Place> Code::print() {
  std::vector<Place> places;
  const auto note_place = [&](std::uint64_t offset, std::size_t column, TextBuffer& out) {
    places.push_back({out.size() - column, out.size(), static_cast<std::uint32_t>(offset)});
  };
  unkern::put(printed_, ".version ", listing::kListingVersion, "\n");
  tools_.writer.begin(module_, {}, printed_);
  tools_.writer.write(module_, kernel_, {.margin = note_place}, printed_);
  return places;
}

std::vector<Code::Place> Code::unmark(std::string_view marked) {
  is_edited_ = has_moved_ = true;
  std::vector<Place> places;
  printed_.append(take_until(marked, kMark));
  while (!marked.empty()) {
    const std::string_view rest = take_until(marked, kMark);
    places.push_back({printed_.size(), printed_.size() + rest.find('\n')});
    printed_.append(rest);
  }
  return places;
}

// A pin that has data behind it is that data's.
Line Code::cut_lead(std::string_view lines) {
  if (lines.empty()) return {};
  std::string lead;
  std::string pins;
  for (std::string_view rest = lines; !rest.empty();) {
    const std::string_view whole = take_until(rest, '\n');
    std::string_view line = trim(whole);
    const bool is_pin =
        line.starts_with(".fixed ") || line.starts_with(".reloc ") || line.starts_with(".Lown");
    if (const std::string_view label = take_label(line); !label.empty()) {
      labels_.insert(label);
    } else if (!is_pin) {
      lead += std::exchange(pins, "");
    }
    unkern::put(is_pin ? pins : lead, whole, "\n");
  }
  if (pins.empty()) return {.lead = lines};
  return {.lead = keep(std::move(lead)), .pins = keep(std::move(pins))};
}

std::string_view Code::keep(std::string text) {
  return text.empty() ? std::string_view() : kept_.emplace_back(std::move(text));
}

std::string_view Code::joined(std::string_view first, std::string_view second) {
  return first.empty() ? second : second.empty() ? first : keep(concat(first, second));
}

std::string Code::name() const {
  return concat(module_.impl().binary.name(), ": kernel ", kernel_.id());
}

Table Code::table() const { return listing::choose_table(tools_.options.table, module_.arch()); }

std::string Code::listing() const {
  std::vector<std::size_t> starts;
  return listing(starts, kIndent) + "\n.end\n";
}

std::string Code::marked_listing() const {
  std::vector<std::size_t> starts;
  return listing(starts, {&kMark, 1});
}

std::string Code::unmarked(std::string marked) {
  std::ranges::replace(marked, kMark, ' ');
  return marked.append("\n.end\n");
}

std::string Code::listing(std::vector<std::size_t>& starts, std::string_view indent) const {
  std::string text;
  text.reserve(printed_.size() + printed_.size() / 8);
  starts.reserve(size());
  for (std::size_t index = 0; index < size(); ++index) {
    const Line& line = lines_[lines_.at(index)];
    unkern::put(text, line.lead, line.pins, indent);
    starts.push_back(text.size());
    unkern::put(text, line.prefix, line.text, "\n");
  }
  text += tail_;
  return text;
}

Lines::Id Code::at(std::size_t index) const {
  if (index >= size()) fail(name(), ": there is no instruction ", index, " among ", size());
  return lines_.at(index);
}

std::size_t Code::index_of(Lines::Id id) const {
  if (const auto index = lines_.index_of(id)) return *index;
  fail(name(), ": `", printable(trim(lines_[id].text)), "` has been removed or replaced");
}

ir::Instruction Code::instruction(Lines::Id id) const {
  ir::Instruction instruction = syntax().parse(trim(lines_[id].text));
  for (ir::Operand& operand : instruction.operands) {
    if (operand.text != ".start" && !labels_.contains(operand.text)) continue;
    operand.kind = OperandKind::kLabel;
    operand.value = operand.text;
  }
  return instruction;
}

// NVIDIA's text names only the first register of a range. The table has them in the same order,
// but for the descriptor that the vendor's text hides before sm_90.
ir::Instruction Code::decoded_instruction(Lines::Id id) {
  ir::Instruction result = instruction(id);
  if (is_amd() || !lines_.index_of(id)) return result;
  const isa::Word word = word_of(id);
  std::vector<Value> values;
  for (const Operand& operand : decode(table(), bytes_of(word)).value_or(Instruction()).operands)
    values.insert(values.end(), operand.values.begin(), operand.values.end());
  const bool has_float = std::ranges::count(values, Value::Kind::kFloat, &Value::kind) != 0;
  // The table leaves out the widths in branches and calls.
  const auto accessed_width = [&](const ir::RegisterRange& range) {
    const auto [program, step] = effects_of(id);
    for (const analysis::Access& access : program.accesses_of(step)) {
      if (program.machine->name_of(access.first) == range.names()[0]) return unsigned{access.count};
    }
    return 1U;
  };
  auto next = values.begin();
  for (ir::Operand& operand : result.operands) {
    if (has_float && operand.kind == OperandKind::kInteger &&
        operand.text.find_first_of("xX") == std::string::npos) {
      operand.kind = OperandKind::kFloat;
      operand.value = std::stod(operand.text);
    }
    for (ir::RegisterRange& range : operand.registers) {
      const auto value = std::find_if(next, values.end(), [&](const Value& one) {
        return one.register_class == range.file && one.number == range.first;
      });
      if (value != values.end()) next = value + 1;
      if (range.count != 0)
        range.count =
            value != values.end() && value->width != 0 ? value->width : accessed_width(range);
    }
  }
  return result;
}

isa::Word Code::word_of(Lines::Id id) {
  if (const auto offset = lines_[id].original_offset; offset && layout_.value().is_wide())
    return read_at<isa::Word>(kernel_.code, *offset, "an instruction");
  const auto alone = assemble_alone(lines_[id].text);
  return alone ? alone->draft.words[0] : assembled().draft.words[index_of(id)];
}

bool Code::has_control(const Line& line) const {
  return layout_ && layout_->scheduling == sass::Scheduling::kBarriers &&
         !(layout_->is_wide() && is_raw_word(line.text));
}

std::optional<sass::Control> Code::control_of(Lines::Id id) {
  const std::size_t index = index_of(id);
  const Line& line = lines_[id];
  if (!has_control(line)) return {};
  return line.prefix.empty() ? sass::Control::of(assembled().draft.words[index])
                             : sass::Control::parse(line.prefix);
}

std::uint64_t Code::offset_of(Lines::Id id) {
  const std::size_t index = index_of(id);
  if (layout_) return layout_->address(index);
  if (!has_moved_) return lines_[id].original_offset.value();
  const analysis::StepIndex step = step_of(id);
  return analysis().program.steps.at(step).offset;
}

listing::KernelDraft Code::parse(const Source& source) {
  listing::Draft draft = tools_.parser.parse(source, {.table = tools_.options.table, .threads = 1});
  if (draft.kernels.empty()) fail("there is no instruction");
  return std::move(draft.kernels[0]);
}

// Null if it is wrong, or needs the kernel's labels.
std::unique_ptr<Code::Assembled> Code::assemble_alone(std::string_view text) {
  const std::string wave = is_amd() ? concat(".wave ", kernel_.wave_size, "\n") : "";
  try {
    auto alone =
        std::make_unique<Assembled>(concat(".target ", module_.arch(), "\n", wave, text), "");
    alone->draft = parse(alone->source);
    return alone;
  } catch (const Error&) {
    return nullptr;
  }
}

const std::shared_ptr<const listing::Analysis>& Code::original_analysis() {
  if (!original_) {
    original_ =
        within([&] { return name(); }, [&] { return tools_.analyser.analyse(module_, kernel_); });
  }
  return original_;
}

const Code::Assembled& Code::assembled() {
  if (assembled_) return *assembled_;
  std::vector<std::size_t> starts;
  auto fresh = std::make_shared<Assembled>(listing(starts, kIndent) + "\n.end\n", name());
  fresh->draft = parse(fresh->source);
  edit::send_references_away(fresh->draft);
  fresh->analysis = tools_.analyser.analyse(fresh->draft);
  if (is_amd()) {
    // Data and padding are steps too, and count with the line after them.
    const std::vector<analysis::Step>& steps = fresh->analysis->program.steps;
    fresh->steps.resize(size(), analysis::kNowhere);
    for (analysis::StepIndex step = 0; step < steps.size(); ++step) {
      const std::size_t start =
          fresh->draft.lines[steps[step].offset / 4] - fresh->source.code().data();
      if (const auto line = std::ranges::lower_bound(starts, start);
          line != starts.end() && *line == start)
        fresh->steps[line - starts.begin()] = step;
    }
  }
  return *(assembled_ = std::move(fresh));
}

std::shared_ptr<const listing::Analysis> Code::shared_analysis() {
  if (!is_edited_) return original_analysis();
  const listing::Analysis* analysis = assembled().analysis.get();
  return {assembled_, analysis};
}

LiveRegisters& Code::live_registers() {
  if (live_) return *live_;
  auto analysis = shared_analysis();
  std::vector<analysis::StepIndex> homes(lines_.ids(), analysis::kNowhere);
  for (std::size_t index = 0; index < size(); ++index) homes[lines_.at(index)] = find_step(index);
  const bool follows_edits = layout_ ? layout_->is_wide() : !has_modes_;
  return live_.emplace(std::move(analysis), std::move(homes), follows_edits);
}

const analysis::Liveness& Code::liveness() {
  if (live_ && &live_->analysis() != &analysis()) live_.reset();
  return live_registers().liveness();
}

std::vector<std::string> Code::free_registers(Lines::Id id) {
  const std::size_t index = index_of(id);
  if (!live_ || has_modes_) step_of(id);  // it refuses a line that is no step
  return live_registers().free_at(lines_, index);
}

const analysis::DefUse& Code::def_use() {
  return def_use_ ? *def_use_ : def_use_.emplace(analysis().program, analysis().graph);
}

analysis::StepIndex Code::find_step(std::size_t index) {
  if (layout_) return index;
  return is_edited_ ? assembled().steps[index]
                    : original_analysis()->program.step_at(
                          lines_[lines_.at(index)].original_offset.value());
}

analysis::StepIndex Code::step_of(Lines::Id id) {
  const std::size_t index = index_of(id);
  const analysis::StepIndex step = find_step(index);
  if (step == analysis::kNowhere)
    fail(name(), ": instruction ", index, " lies within a raw word before it");
  return step;
}

// Steps that are no lines only ever put a line's step behind its index.
std::optional<Lines::Id> Code::line_at(analysis::StepIndex step) {
  for (std::size_t index = std::min<std::size_t>(step + 1, size()); index-- > 0;) {
    const analysis::StepIndex own = find_step(index);
    if (own == step) return lines_.at(index);
    if (own < step) break;
  }
  return {};
}

std::pair<const analysis::Program&, const analysis::Step&> Code::effects_of(Lines::Id id) {
  const std::optional<std::uint32_t> offset = lines_[id].original_offset;
  const bool is_quicker_alone = is_edited_ && !assembled_ && lines_.index_of(id);
  if (is_quicker_alone && offset && !has_new_modes_) {
    const analysis::Program& program = original_analysis()->program;
    return {program, program.steps.at(program.step_at(*offset))};
  }
  if (is_quicker_alone && !has_modes_ && (lone_line_ = assemble_alone(lines_[id].text))) {
    lone_line_->analysis = tools_.analyser.analyse(lone_line_->draft);
    const analysis::Program& program = lone_line_->analysis->program;
    if (!program.steps.at(0).is_unknown) return {program, program.steps[0]};
  }
  const analysis::StepIndex step = step_of(id);
  return {analysis().program, analysis().program.steps.at(step)};
}

}  // namespace unkern::editable
