#include <unkern/learn.h>

#include <chrono>

#include "input/impl.h"
#include "support/output_file.h"
#include "support/parallel.h"
#include "target/nvidia/isa/table_file.h"
#include "tools/learn/amdgpu/table_learner.h"
#include "tools/learn/nvidia/batching_oracle.h"
#include "tools/learn/nvidia/kin_lives.h"
#include "tools/learn/nvidia/life_ranges.h"
#include "tools/learn/nvidia/nvdisasm.h"
#include "tools/learn/nvidia/nvidia_family.h"
#include "tools/learn/nvidia/register_uses.h"
#include "tools/learn/nvidia/table_learner.h"

namespace unkern {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kSaveInterval{5};

learn::Samples collect_samples(const LearnOptions& options, const isa::TableSpec& start) {
  learn::Samples samples;
  for (const Binary& binary : options.samples) samples.add(binary, options.arch);
  if (samples.empty() && !start.header.arch.empty()) {
    for (const Binary& binary : options.samples) samples.add(binary, start.header.arch);
  }
  return samples;
}

// What an earlier run with the same architecture and oracle left.
isa::TableSpec read_finished(const fs::path& path, const isa::TableHeader& header) {
  if (!fs::exists(path)) return {};
  isa::TableSpec table = isa::read_table(path);
  return table.header == header ? table : isa::TableSpec{};
}

LearnReport report_on(const learn::LearnedTable& learned) {
  const isa::PackedTable table(learned.table);
  LearnReport report{.mnemonics = table->mnemonics().size(), .forms = table->form_indices().size()};
  for (const isa::FormIndex index : table->form_indices()) {
    if ((table->form(index).traits & table->trait(isa::kCompiledTrait)) != 0)
      ++report.compiled_forms;
  }
  for (const isa::Pattern& region : learned.unexplained)
    report.unexplained.push_back(isa::format_pattern(region));
  return report;
}

}  // namespace

LearnReport learn_table(const LearnOptions& options, const fs::path& output) {
  if (options.extend) check_is_not_input(output, options.start);
  for (const Binary& sample : options.samples) {
    if (const auto& origin = sample.impl().file.origin()) check_is_not_input(output, origin->path);
  }
  if (const gcn::Processor* processor = gcn::find_processor(options.arch))
    return gcn::learn::learn_into(*processor, options, output);
  const std::string program = options.oracle.empty() ? "nvdisasm" : options.oracle;
  learn::Nvdisasm nvdisasm(program, options.arch);
  const learn::Family family = learn::nvidia_family(options.arch, nvdisasm.version());
  const isa::TableSpec start =
      options.start.empty() ? isa::TableSpec{} : learn::read_table_of(family, options.start);
  OutputFile file(output);  // now, to fail before the work and not after it
  // Nothing can lie beside a pipe or standard output.
  const fs::path partial = file.target().empty() ? "" : output.string() + ".partial";
  const auto save_partial = [&](const isa::TableSpec& table) {
    if (!partial.empty()) write_file(partial, isa::format_table(table));
  };
  const isa::TableSpec finished = read_finished(partial, family.header);

  learn::BatchingOracle oracle(nvdisasm,
                               options.threads != 0 ? options.threads : available_threads());
  auto last_save = Clock::now();
  const auto watch = [&](const isa::TableSpec& so_far, std::size_t done, std::size_t opcodes) {
    if (options.progress) options.progress({done, opcodes, oracle.words_asked()});
    if (Clock::now() - last_save < kSaveInterval) return;
    save_partial(so_far);
    last_save = Clock::now();
  };
  learn::LearnedTable learned = learn::learn_table(family, oracle, collect_samples(options, start),
                                                   {&start, &finished}, watch);
  save_partial(learned.table);
  learn::LifeRanges life_ranges(program, options.arch, options.threads);
  const bool has_uses = life_ranges.answers();
  learn::KinLives lives(learned.table, &life_ranges);
  if (has_uses) learn::learn_register_uses(learned.table, family, lives);

  if (options.extend) {
    const isa::BaseTable base{
        start, fs::relative(options.start, fs::absolute(output).parent_path()).string()};
    file.write(isa::format_table(learned.table, &base));
  } else {
    file.write(isa::format_table(learned.table));
  }
  file.commit();
  fs::remove(partial);

  LearnReport report = report_on(learned);
  report.has_register_uses = has_uses;
  report.needs_register_uses = true;
  report.resumed_opcodes = learned.resumed;
  report.words_asked = oracle.words_asked();
  return report;
}

}  // namespace unkern
