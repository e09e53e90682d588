// From a kernel of a binary or of a listing, of either vendor, to what src/analysis works on.
#pragma once

#include "analysis/findings.h"
#include "listing/draft.h"
#include "listing/table_choice.h"
#include "target/amdgpu/gcn/effects.h"
#include "target/nvidia/sass/effects.h"

namespace unkern::listing {

/// It must not outlive its Analyser, or the kernel's bytes.
class Analysis {
 public:
  virtual ~Analysis() = default;

  /// As the vendor prints it.
  virtual std::string text_of(analysis::StepIndex step) const = 0;
  /// Where control goes to reach it, which before Volta may be its control word.
  virtual std::uint32_t entry_of(analysis::StepIndex step) const {
    return program.steps[step].offset;
  }
  virtual analysis::Verdict find_hazards(const analysis::Namer& name) const = 0;

  /// The same, with messages that speak of offsets.
  analysis::Verdict find_hazards() const;
  std::string mnemonic_of(analysis::StepIndex step) const;

  const analysis::Program program;
  const analysis::Graph graph{program};

 protected:
  explicit Analysis(analysis::Program of) : program(std::move(of)) {}
};

/// One for each thread.
class Analyser {
 public:
  explicit Analyser(std::optional<Table> table = {}) : table_(std::move(table)) {}

  /// The one that was given in place of a built-in one.
  const std::optional<Table>& table() const { return table_; }

  /// Throws input::Unsupported.
  std::unique_ptr<Analysis> analyse(const Module& module, const Kernel& kernel);
  std::unique_ptr<Analysis> analyse(const KernelDraft& draft);

 private:
  template <typename Effects>
  struct Entry {
    Table table;
    std::unique_ptr<Effects> effects;
  };
  sass::Effects& effects_for(const Table& table);
  gcn::Effects& effects_for(const Table& table, gcn::Wave wave);

  std::optional<Table> table_;
  std::map<std::string, Table> tables_;
  std::map<std::string_view, Entry<sass::Effects>> nvidia_;
  std::map<std::pair<std::string_view, gcn::Wave>, Entry<gcn::Effects>> amd_;
};

analysis::Program read_program(gcn::Effects& effects, Bytes code,
                               std::span<const amdgpu::Extent> data);

}  // namespace unkern::listing
