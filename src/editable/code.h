// A kernel under edit. Its listing is all that is kept; words, offsets and analyses come from
// assembling that, when they are first asked for after an edit.
#pragma once

#include <deque>
#include <unordered_set>

#include "editable/lines.h"
#include "listing/analyser.h"
#include "listing/live_margin.h"
#include "listing/parser.h"
#include "listing/source_writer.h"
#include "sass/control.h"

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

class Code {
 public:
  /// The tools must outlive it.
  Code(Tools& tools, Module module, const Kernel& kernel);
  Code(const Code&) = delete;
  ~Code();

  const Kernel& kernel() const { return kernel_; }
  bool is_amd() const { return !layout_; }
  bool is_edited() const { return is_edited_; }
  /// "libfoo.so: kernel 12.3"
  std::string name() const;
  std::string listing() const;

  std::size_t size() const { return lines_.size(); }
  const Lines& lines() const { return lines_; }
  /// These throw Error if there is no such instruction.
  Lines::Id at(std::size_t index) const;
  std::size_t index_of(Lines::Id id) const;

  /// Puts `text` before an instruction, or in its place.
  void insert(std::size_t index, std::string_view text) { splice(index, text, false); }
  void replace(std::size_t index, std::string_view text) { splice(index, text, true); }

  std::optional<sass::Control> control_of(Lines::Id id);
  void set_stall(Lines::Id id, unsigned cycles);
  void set_control(Lines::Id id, const sass::Control& control);
  std::uint64_t offset_of(Lines::Id id);

  /// Of the code as it is now, until the next edit.
  const listing::Analysis& analysis();
  listing::LiveMargin& liveness();
  analysis::StepIndex step_of(Lines::Id id);

  /// A step that has the instruction's accesses. It may be from before the edits, which is quicker.
  std::pair<const analysis::Program&, const analysis::Step&> effects_of(Lines::Id id);

 private:
  struct Assembled;
  struct Fragment;

  Line cut_lead(std::string_view lines);
  Fragment cut_fragment(std::string_view text);
  bool leads_to_a_number(std::string_view text) const;
  std::string_view keep(std::string text);
  std::string_view joined(std::string_view first, std::string_view second);

  void splice(std::size_t index, std::string_view text, bool replaces);
  void put(std::size_t index, const Fragment& fragment, bool replaces);
  bool assembles_alone(std::string_view text);
  void note_edit();

  bool has_control(const Line& line) const;
  std::string_view prefix_for(const sass::Control& control);
  void adopt_schedule();

  std::string listing(std::vector<std::size_t>& starts) const;
  listing::Draft parse(const base::Source& source);
  const listing::Analysis& original_analysis();
  const Assembled& assembled();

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
  bool has_new_modes_ = false;  // of AMD's, which change what other lines' registers mean

  std::unique_ptr<listing::Analysis> original_;
  std::unique_ptr<Assembled> assembled_;
  std::optional<listing::LiveMargin> liveness_;
};

}  // namespace unkern::editable
