// A kernel under edit. Its listing is all that is kept; words, offsets and analyses come from
// assembling that, when they are first asked for after an edit. code.cpp answers questions, and
// code_edits.cpp makes the edits.
#pragma once

#include <deque>
#include <unordered_set>

#include "analysis/def_use.h"
#include "editable/live_registers.h"
#include "editable/syntax.h"
#include "listing/parser.h"
#include "listing/source_writer.h"
#include "target/nvidia/sass/control.h"

namespace unkern::editable {

/// They learn as they go, so the kernels of a file share them.
struct Tools {
  explicit Tools(std::optional<Table> table) : options{{}, std::move(table)} {}
  Tools(const Tools&) = delete;

  const DecodeOptions options;
  listing::SourceWriter writer{options};
  listing::Parser parser;
  listing::Analyser analyser{options.table};
};

/// Where new lines go, with regard to an instruction.
enum class Placement : std::uint8_t {
  kBefore,  // and behind its labels
  kInstead,
  kAfter,  // and before the next one's labels
};

class Code {
 public:
  /// Stands for an instruction's indent in a marked listing.
  static constexpr char kMark = '\1';

  /// The tools must outlive it. With a `marked` listing, it goes on from an earlier Code's edits.
  Code(Tools& tools, Module module, const Kernel& kernel, std::string_view marked = {});
  Code(const Code&) = delete;
  ~Code();

  const Kernel& kernel() const { return kernel_; }
  bool is_amd() const { return !layout_; }
  const Syntax& syntax() const { return is_amd() ? amd_syntax() : nvidia_syntax(); }
  /// "libfoo.so: kernel 12.3"
  std::string name() const;
  std::string listing() const;
  std::string marked_listing() const;
  static std::string unmarked(std::string marked);

  std::size_t size() const { return lines_.size(); }
  const Lines& lines() const { return lines_; }
  /// These throw Error if there is no such instruction.
  Lines::Id at(std::size_t index) const;
  std::size_t index_of(Lines::Id id) const;

  ir::Instruction instruction(Lines::Id id) const;
  /// The same, with what only its word shows: how wide its registers are, and that `1` is a float.
  ir::Instruction decoded_instruction(Lines::Id id);

  // An edit that throws has changed nothing.

  void splice(std::size_t index, std::string_view text, Placement placement);
  /// Changes instructions in place. They keep their control codes.
  void rewrite(const std::map<Lines::Id, ir::Instruction>& changed);
  /// To the place before the instruction that now has the index `to`.
  void move(Lines::Id id, std::size_t to);
  void reschedule();

  std::optional<sass::Control> control_of(Lines::Id id);
  void set_stall(Lines::Id id, unsigned cycles);
  void set_control(Lines::Id id, const sass::Control& control);
  std::uint64_t offset_of(Lines::Id id);

  /// Of the code as it is now, until the next edit.
  const listing::Analysis& analysis() { return *shared_analysis(); }
  const analysis::Liveness& liveness();
  const analysis::DefUse& def_use();
  analysis::StepIndex step_of(Lines::Id id);
  /// Empty for data and padding.
  std::optional<Lines::Id> line_at(analysis::StepIndex step);

  // These two seldom need the kernel to be assembled again.

  std::vector<std::string> free_registers(Lines::Id id);
  /// A step that has the instruction's accesses, until the next call.
  std::pair<const analysis::Program&, const analysis::Step&> effects_of(Lines::Id id);

 private:
  struct Assembled {
    Assembled(std::string listing, std::string name)
        : text(std::move(listing)), source(text, std::move(name)) {}

    const std::string text;
    const Source source;
    listing::KernelDraft draft;
    std::unique_ptr<listing::Analysis> analysis;
    std::vector<analysis::StepIndex> steps;  // of each line, on AMD
  };
  struct Fragment;
  struct Place {
    std::size_t start;
    std::size_t end;
    std::optional<std::uint32_t> offset;
  };

  std::vector<Place> print();
  std::vector<Place> unmark(std::string_view marked);
  Line cut_lead(std::string_view lines);
  std::string_view keep(std::string text);
  std::string_view joined(std::string_view first, std::string_view second);

  Fragment cut_fragment(std::string_view text, bool may_have_numbers = false);
  bool leads_to_a_number(std::string_view text) const;
  [[noreturn]] void refuse_loss(std::string_view relocation) const;
  void check_symbol_stays(std::string_view old, std::string_view fresh) const;
  std::string with_relocations(const Line& old, std::string_view text);
  void put(std::size_t index, const Fragment& fragment, Placement placement);
  template <typename Edit>
  void edit_and_assemble(const Edit& edit);
  void note_edit();
  void follow(std::size_t index, Assembled* added, Lines::Id neighbour, Placement placement);
  std::string_view& lead_at(std::size_t index);
  void give_own_label(std::size_t index);
  void insert_missing_waits();

  bool has_control(const Line& line) const;
  std::string_view prefix_for(const sass::Control& control);
  void adopt_schedule();

  Table table() const;
  std::string listing(std::vector<std::size_t>& starts, std::string_view indent) const;
  listing::KernelDraft parse(const Source& source);
  std::unique_ptr<Assembled> assemble_alone(std::string_view text);
  const std::shared_ptr<const listing::Analysis>& original_analysis();
  std::shared_ptr<const listing::Analysis> shared_analysis();
  const Assembled& assembled();
  analysis::StepIndex find_step(std::size_t index);
  isa::Word word_of(Lines::Id id);
  LiveRegisters& live_registers();

  Tools& tools_;
  Module module_;
  const Kernel& kernel_;
  std::optional<sass::Layout> layout_;  // these two on NVIDIA
  std::optional<sass::ControlRules> rules_;

  // Nothing is taken out of these, so views into them last.
  TextBuffer printed_;
  std::deque<std::string> kept_;
  std::unordered_set<std::string> prefixes_;

  Lines lines_;
  std::string_view tail_;  // all behind the last instruction
  std::unordered_set<std::string_view> labels_;
  bool is_edited_ = false;
  bool has_moved_ = false;
  bool has_modes_ = false;  // of AMD's, which change what other lines' registers mean
  bool has_new_modes_ = false;

  std::shared_ptr<const listing::Analysis> original_;
  std::shared_ptr<Assembled> assembled_;
  std::unique_ptr<Assembled> lone_line_;  // that effects_of was last asked about
  std::optional<LiveRegisters> live_;
  std::optional<analysis::DefUse> def_use_;
};

}  // namespace unkern::editable
