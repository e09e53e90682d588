// The inverse of writer.h.
#pragma once

#include "target/amdgpu/code_object/directives.h"
#include "target/amdgpu/gcn/assembler.h"
#include "target/amdgpu/listing/function_info.h"
#include "target/amdgpu/listing/keywords.h"
#include "text/line_reader.h"
#include "text/lines.h"

namespace unkern::amdgpu {

/// One thread's, for one processor.
class Assemblers {
 public:
  /// The table must outlive it.
  explicit Assemblers(const gcn::Table& table) : table_(table) {}

  /// A whole source file may come from a later LLVM, as Triton's do.
  gcn::CachingAssembler& of(gcn::Wave wave, bool for_source_file = false) {
    gcn::CachingAssembler& own =
        all_.try_emplace({wave, for_source_file}, table_, wave).first->second;
    if (for_source_file) own.rules().allow_shared_sources();
    return own;
  }

 private:
  const gcn::Table& table_;
  std::map<std::pair<gcn::Wave, bool>, gcn::CachingAssembler> all_;
};

/// Assembles a function, and reads its directives into a FunctionInfo.
void read_function(Assemblers& assemblers, ir::Function& listed, Faults& faults);

/// Fills in distances that lead out of the code, in place of those that are not known yet.
void lead_far_away(std::span<const SymbolReference> references, Buffer& code);

/// The note that a metadata block in a skeleton stands for, if `line` opens one.
std::optional<Buffer> read_metadata_note(LineReader& line, std::string_view& lines);

/// What the lines of a descriptor block say of it, if they do.
std::optional<gcn::Wave> stated_wave(std::string_view lines);

/// Works out an expression, which may have those names in it.
using Evaluator = std::function<std::optional<std::int64_t>(std::string_view, const Names&)>;

/// Each takes the lines between a block's first and last. `used` is what the code names.
ListedDescriptor read_descriptor(Stated<std::string_view> lines, const TargetId& target,
                                 const std::function<gcn::RegisterCounts()>& used, Faults& faults,
                                 const Evaluator& evaluator = {});
ListedDescriptor read_old_header(Stated<std::string_view> lines, const TargetId& target,
                                 Faults& faults);

/// What follows `.descriptor`.
void read_descriptor_bits(LineReader& line, Buffer& descriptor);

}  // namespace unkern::amdgpu
