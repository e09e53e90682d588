// The inverse of amd_writer.h.
#pragma once

#include "listing/amd_syntax.h"
#include "listing/line_reader.h"
#include "target/amdgpu/code_object/directives.h"
#include "target/amdgpu/gcn/caching_assembler.h"

namespace unkern::listing {

/// For the lines of one processor, wave size and version of the listing.
class AmdAssembler {
 public:
  AmdAssembler(Table table, gcn::Wave wave, gcn::Checking checking)
      : table_(std::move(table)), assembler_(*table_.gcn(), wave), checking_(checking) {}

  gcn::Encoded assemble(std::string_view line) { return assembler_.assemble(line, checking_); }

 private:
  Table table_;
  gcn::CachingAssembler assembler_;
  gcn::Checking checking_;
};

/// One thread's.
class AmdAssemblers {
 public:
  AmdAssembler& of(const Table& table, gcn::Wave wave, gcn::Checking checking);

 private:
  std::map<std::tuple<const gcn::Processor*, gcn::Wave, gcn::Checking>, AmdAssembler> entries_;
};

/// Fills in the draft from the lines that follow its `.kernel` line.
void read_function(std::string_view lines, AmdAssemblers& assemblers, KernelDraft& draft,
                   Faults& faults);

/// Takes from `lines` those of a block that was opened at `at`, and its last. Returns those
/// between.
std::string_view take_block(std::string_view& lines, const Block& block, const char* at);

/// The note that a metadata block in a skeleton stands for, if `line` opens one.
std::optional<Buffer> read_metadata_note(LineReader& line, std::string_view& lines);

/// Without llvm-mc's comments: from a `;` on, or all of a line that starts with `#`.
std::string_view without_remark(std::string_view line);

/// Each takes the lines between a block's first and last. `used` is what the code names.
DescriptorDraft read_descriptor(Stated<std::string_view> lines, const amdgpu::TargetId& target,
                                const std::function<gcn::RegisterCounts()>& used, Faults& faults);
DescriptorDraft read_old_header(Stated<std::string_view> lines, const amdgpu::TargetId& target,
                                Faults& faults);

/// What follows `.descriptor`.
void read_descriptor_bits(LineReader& line, Buffer& descriptor);

}  // namespace unkern::listing
