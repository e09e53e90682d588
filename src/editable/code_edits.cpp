#include "editable/code.h"
#include "editable/line_text.h"
#include "listing/bin2asm_source.h"
#include "support/fail.h"
#include "target/amdgpu/gcn/hazards.h"

namespace unkern::editable {
namespace {

// The mnemonic as the vendor prints it, so that a later pass knows it.
std::string in_usual_case(std::string_view line, bool is_amd) {
  std::string text(line);
  const std::string_view rest = trim(line);
  const std::size_t start =
      rest.empty() || rest.starts_with('.') ? line.size() : mnemonic_in(rest).data() - line.data();
  for (std::size_t i = start; i < text.size() && is_in_bare_name(text[i]); ++i) {
    if (!is_amd && i != 0 && text[i] == 'x' && is_digit(text[i - 1])) continue;  // as in `.64x8x16`
    text[i] = is_amd ? static_cast<char>(std::tolower(text[i])) : to_upper(text[i]);
  }
  return text;
}

// Whether a relocation would fill in the same field of both.
bool have_same_form(const ir::Instruction& one, const ir::Instruction& other) {
  return equal_ignoring_case(one.opcode, other.opcode) &&
         std::ranges::equal(one.operands, other.operands, {}, &ir::Operand::kind,
                            &ir::Operand::kind);
}

}  // namespace

/// What is to be inserted.
struct Code::Fragment {
  std::vector<Line> lines;
  std::string_view tail;
  std::unordered_set<std::string_view> labels;
};

Code::Fragment Code::cut_fragment(std::string_view text, bool may_have_numbers) {
  const Source source(text, "the new text");
  Fragment fragment;
  Faults faults;
  std::string lead;
  for (std::string_view rest = source.code(); !rest.empty();) {
    std::string_view line = take_line(rest);
    if (is_amd()) line = listing::without_remark(line);
    for (std::string_view label; !(label = take_label(line)).empty();) {
      if (labels_.contains(label) || !fragment.labels.insert(keep(std::string(label))).second)
        faults.list.push_back({label.data(), concat("the label `", label, "` is defined twice")});
      unkern::put(lead, label, ":\n");
    }
    if (line.empty()) continue;
    if (line.starts_with('.') && !is_raw_word(line))
      faults.list.push_back({line.data(), "only instructions and labels can be inserted"});
    Line& fresh = fragment.lines.emplace_back(Line{.lead = keep(std::exchange(lead, ""))});
    set_instruction(fresh, keep(std::string(line)));
    if (!may_have_numbers && leads_to_a_number(fresh.text))
      faults.list.push_back(
          {line.data(),
           "a number would not follow later edits; insert a label, and branch to that"});
  }
  within([&] { return name(); }, [&] { source.report(std::move(faults.list)); });
  fragment.tail = keep(std::move(lead));
  return fragment;
}

bool Code::leads_to_a_number(std::string_view text) const {
  text = trim(text.substr(0, text.find(';')));
  if (!is_amd()) return listing::numbered_target(table().impl(), text).has_value();
  const std::string_view last = listing::last_operand(text);
  return (text.starts_with("s_branch") || text.starts_with("s_cbranch")) && !last.empty() &&
         (is_digit(last[0]) || last[0] == '-');
}

// Only the whole kernel can tell whether such an edit is right.
template <typename Edit>
void Code::edit_and_assemble(const Edit& edit) {
  auto before = std::tuple(lines_, tail_, is_edited_, has_moved_, has_modes_, has_new_modes_);
  try {
    edit();
    live_.reset();
    assembled();
  } catch (const Error&) {
    note_edit();
    live_.reset();
    std::tie(lines_, tail_, is_edited_, has_moved_, has_modes_, has_new_modes_) = std::move(before);
    throw;
  }
}

void Code::note_edit() {
  is_edited_ = true;
  def_use_.reset();
  assembled_.reset();
}

// Keeps the free registers up with lines that have assembled alone, or with a removal.
void Code::follow(std::size_t index, Assembled* added, Lines::Id neighbour, Placement placement) {
  if (!live_) return;
  const auto analysis = added != nullptr ? tools_.analyser.analyse(added->draft) : nullptr;
  const analysis::Program nothing;
  if (has_modes_ || !live_->follow(lines_, index, analysis ? analysis->program : nothing, neighbour,
                                   placement == Placement::kBefore))
    live_.reset();
}

void Code::refuse_loss(std::string_view relocation) const {
  fail(name(), ": `", printable(relocation),
       "` would be lost; write it on a new line, or remove the instruction first");
}

// AMD's relocations are operands, and the two halves of an address are in two lines.
void Code::check_symbol_stays(std::string_view old, std::string_view fresh) const {
  if (!is_amd() || fresh.find('@') != std::string_view::npos) return;
  for (const std::string_view operand : syntax().split(trim(old)).operands) {
    if (operand.find('@') != std::string_view::npos) refuse_loss(operand);
  }
}

// A line that is put together from an instruction's parts lacks its relocation.
std::string Code::with_relocations(const Line& old, std::string_view text) {
  if (old.pins.find(".reloc ") != std::string_view::npos)
    fail(name(), ": this instruction has a `.reloc` line; edit the listing instead");
  if (trim(text).empty()) return std::string(text);
  check_symbol_stays(old.text, text);
  const std::string_view relocations = syntax().split(trim(old.text)).relocations;
  if (relocations.empty()) return std::string(text);
  const Fragment fragment = cut_fragment(text);
  const auto has_relocation = [&](const Line& line) {
    return !syntax().split(trim(line.text)).relocations.empty();
  };
  if (std::ranges::any_of(fragment.lines, has_relocation)) return std::string(text);

  const ir::Instruction relocated = syntax().parse(trim(old.text));
  std::string result;
  std::size_t heirs = 0;
  for (const Line& line : fragment.lines) {
    ir::Instruction instruction = syntax().parse(trim(line.text));
    if (have_same_form(instruction, relocated)) {
      instruction.relocations = relocations;
      ++heirs;
    }
    unkern::put(result, line.lead, line.prefix, " ", syntax().print(instruction), "\n");
  }
  if (heirs != 1) refuse_loss(relocations);
  return result.append(fragment.tail);
}

void Code::splice(std::size_t index, std::string_view text, Placement placement) {
  const bool appends = placement == Placement::kBefore && index == size();
  const Lines::Id neighbour = appends ? 0 : at(index);
  const std::string lines(
      placement == Placement::kInstead ? with_relocations(lines_[neighbour], text) : text);
  if (placement == Placement::kAfter) {
    ++index;
    // A call returns to the label behind it.
    if (!is_amd() && effects_of(neighbour).second.flow == analysis::Flow::kCall)
      return splice(index, text, Placement::kBefore);
  }
  const Fragment fragment = cut_fragment(lines);
  const auto alone = fragment.lines.empty() ? nullptr : assemble_alone(lines);
  if (alone || (fragment.lines.empty() && fragment.labels.empty())) {
    put(index, fragment, placement);
    if (appends || !fragment.labels.empty()) live_.reset();
    follow(index, alone.get(), neighbour, placement);
  } else {
    edit_and_assemble([&] { put(index, fragment, placement); });
  }
  labels_.insert(fragment.labels.begin(), fragment.labels.end());
  for (std::size_t i = index; i < index + fragment.lines.size(); ++i) {
    Line& line = lines_[lines_.at(i)];
    line.text = keep(in_usual_case(line.text, is_amd()));
  }
}

std::string_view& Code::lead_at(std::size_t index) {
  return index != size() ? lines_[lines_.at(index)].lead : tail_;
}

void Code::put(std::size_t index, const Fragment& fragment, Placement placement) {
  const auto note_mode = [&](const Line& line) {
    if (sets_mode(line)) has_modes_ = has_new_modes_ = true;
  };
  // What stood before the old instruction, and goes before whichever comes there now.
  Line waiting;
  if (index != size() && placement != Placement::kAfter) {
    Line& old = lines_[lines_.at(index)];
    waiting.lead = std::exchange(old.lead, {});
    if (placement == Placement::kInstead) {
      waiting.pins = old.pins;
      note_mode(old);
      lines_.erase(index);
    }
  }
  for (Line line : fragment.lines) {
    line.lead = joined(std::exchange(waiting.lead, {}), line.lead);
    line.pins = std::exchange(waiting.pins, {});
    note_mode(line);
    lines_.insert(index++, line);
  }
  std::string_view& next = lead_at(index);
  next = joined(joined(joined(waiting.lead, waiting.pins), fragment.tail), next);
  has_moved_ = true;
  note_edit();
}

void Code::rewrite(const std::map<Lines::Id, ir::Instruction>& changed) {
  std::map<Lines::Id, std::string_view> texts;
  for (const auto& [id, instruction] : changed) {
    index_of(id);
    const std::string text = syntax().print(instruction);
    check_symbol_stays(lines_[id].text, text);
    if (!instruction.relocations.empty() &&
        !have_same_form(syntax().parse(text), syntax().parse(trim(lines_[id].text))))
      refuse_loss(instruction.relocations);
    const Fragment fragment = cut_fragment(text, leads_to_a_number(trim(lines_[id].text)));
    if (fragment.lines.size() != 1 || !fragment.labels.empty() || fragment.lines[0].text != text)
      fail(name(), ": `", printable(text), "` is not one instruction alone");
    texts[id] = keep(concat(lines_[id].prefix.empty() ? "" : " ", in_usual_case(text, is_amd())));
  }
  const auto apply = [&] {
    for (const auto& [id, text] : texts) {
      Line& line = lines_[id];
      if (sets_mode(line) || sets_mode({.text = text})) has_modes_ = has_new_modes_ = true;
      line.text = text;
      line.original_offset.reset();
    }
    has_moved_ = true;
    note_edit();
  };
  if (texts.empty()) return;
  const auto& [id, text] = *texts.begin();
  const auto alone = texts.size() == 1 ? assemble_alone(concat(lines_[id].prefix, text)) : nullptr;
  if (!alone) return edit_and_assemble(apply);
  apply();
  follow(index_of(id), alone.get(), id, Placement::kInstead);
}

// An attribute names an instruction as the first of its kind behind a label, as in `SHFL(.L4)`.
// With a label of its own, that stays true wherever it goes.
void Code::give_own_label(std::size_t index) {
  if (is_amd() || index == size()) return;
  Line& line = lines_[lines_.at(index)];
  const std::string_view mnemonic = mnemonic_in(trim(line.text));
  while (lead_at(index).empty()) {
    if (index == 0 || mnemonic_in(trim(lines_[lines_.at(--index)].text)) == mnemonic) return;
  }
  std::size_t number = labels_.size();
  while (labels_.contains(concat(".Lown", number))) ++number;
  const std::string own = concat(".Lown", number);
  std::string tail(tail_);
  for (std::string_view rest = lead_at(index); !rest.empty();) {
    std::string_view text = take_until(rest, '\n');
    const std::string use = concat(" ", mnemonic, "(", take_label(text), ")");
    for (std::size_t at = 0; (at = tail.find(use, at)) != std::string::npos;)
      tail.replace(at, use.size(), concat(" ", mnemonic, "(", own, ")"));
  }
  if (tail == tail_) return;
  tail_ = keep(std::move(tail));
  labels_.insert(keep(own));
  line.pins = keep(concat(own, ":\n", line.pins));
}

// The instruction and the one behind its old place lose their control codes, so the scheduler
// mends every dependence that the move has touched.
void Code::move(Lines::Id id, std::size_t to) {
  const std::size_t from = index_of(id);
  if (to != size()) at(to);
  if (to == from || (to == from + 1 && lead_at(to).empty())) return;
  give_own_label(from);
  give_own_label(to);
  Line& line = lines_[id];
  lead_at(from + 1) = joined(std::exchange(line.lead, {}), lead_at(from + 1));
  if (to != size()) line.lead = std::exchange(lead_at(to), {});
  for (std::size_t index = from; index < std::min(from + 2, size()); ++index) {
    Line& open = lines_[lines_.at(index)];
    if (!is_raw_word(trim(open.text))) open.prefix = {};
  }
  lines_.erase(from);
  lines_.restore(to > from ? to - 1 : to, id);
  has_new_modes_ |= has_modes_;
  has_moved_ = true;
  live_.reset();
  note_edit();
}

void Code::reschedule() {
  edit_and_assemble([&] {
    if (is_amd()) return insert_missing_waits();
    for (std::size_t index = 0; index < size(); ++index) lines_[lines_.at(index)].prefix = {};
    note_edit();
  });
  if (!is_amd()) adopt_schedule();
}

// Once for the waits on counters, and again for the wait states that those have not made up for.
void Code::insert_missing_waits() {
  constexpr int kMostRounds = 8;
  const Table own = table();
  gcn::Effects effects(*own.gcn(), static_cast<gcn::Wave>(kernel_.wave_size));
  for (int round = 0; round < kMostRounds; ++round) {
    const listing::KernelDraft& draft = assembled().draft;
    const analysis::Program program =
        listing::read_program(effects, draft.code(), draft.function.value().data);
    std::vector<std::pair<Lines::Id, std::string>> waits;
    for (const auto& [offset, texts] :
         gcn::find_missing_lines(effects, program, analysis::Graph(program)))
      waits.emplace_back(line_at(program.step_at(offset)).value(), join(texts, "\n"));
    if (waits.empty()) return;
    for (const auto& [id, text] : waits) put(index_of(id), cut_fragment(text), Placement::kBefore);
  }
}

void Code::set_control(Lines::Id id, const sass::Control& control) {
  const std::size_t index = index_of(id);
  if (!has_control(lines_[id])) fail(name(), ": instruction ", index, " has no control code");
  if (lines_[id].prefix.empty()) adopt_schedule();
  lines_[id].prefix = prefix_for(control);
  if (!layout_.value().is_wide()) live_.reset();
  note_edit();
}

void Code::set_stall(Lines::Id id, unsigned cycles) {
  sass::Control control = control_of(id).value_or(sass::Control());
  control.stall = cycles;
  // With no traits, the one objection is to a stall that needs a yield.
  control.yield |= rules_ && rules_->objection(control.bits(), /*traits=*/0) != nullptr;
  set_control(id, control);
}

std::string_view Code::prefix_for(const sass::Control& control) {
  std::array<char, sass::Control::kPrefixRoom> prefix{};
  return *prefixes_.emplace(prefix.data(), control.write(prefix.data())).first;
}

// The waits that other lines get for a line with no prefix would be lost once it has one.
void Code::adopt_schedule() {
  const std::vector<isa::Word>& words = assembled().draft.words;
  for (std::size_t index = 0; index < size(); ++index) {
    Line& line = lines_[lines_.at(index)];
    if (!has_control(line)) continue;
    if (line.prefix.empty()) line.text = keep(concat(" ", line.text));
    line.prefix = prefix_for(sass::Control::of(words[index]));
  }
}

}  // namespace unkern::editable
