#include "tools/learn/amdgpu/learn.h"

#include "support/fail.h"
#include "support/output_file.h"
#include "target/amdgpu/gcn/describe.h"
#include "target/amdgpu/gcn/table_file.h"
#include "tools/learn/amdgpu/inverse.h"
#include "tools/learn/amdgpu/table_learner.h"

namespace unkern::gcn::learn {

namespace fs = std::filesystem;

LearnReport learn_into(const Processor& processor, const LearnOptions& options,
                       const fs::path& output) {
  if (!options.samples.empty())
    fail("the table of ", processor.name, " is learned from LLVM alone; give no FILE");
  TableReader reader;
  const TableSpec* parent = options.extend ? &reader.read(options.start) : nullptr;
  const std::string objdump = options.oracle.empty() ? "llvm-objdump-22" : options.oracle;
  Llvm llvm(objdump, processor, Syntax::kFake16);
  Llvm true16(objdump, processor, Syntax::kTrue16);
  const std::string version = llvm.version();
  OutputFile file(output);  // now, to fail before the work and not after it

  std::optional<InverseOracle> inverse;
  if (!processor.is_read_by_llvm()) inverse.emplace(llvm, processor);
  LearnedTable learned = inverse ? learn_table(processor, *inverse) : learn_table(processor, llvm);
  if (learned.table.opcodes.empty()) fail(version, " knows no instruction of ", processor.name);
  if (processor.has_true16()) add_true16(learn_table(processor, true16), learned);
  learned.table.oracle = version;
  const fs::path folder = fs::absolute(output).parent_path();
  file.write(table_text(learned.table, parent,
                        parent != nullptr ? fs::relative(options.start, folder).string() : ""));
  file.commit();

  const PackedTable table(learned.table);
  return {.mnemonics = mnemonics_of(*table).size(),
          .forms = count_forms(*table),
          .words_asked = llvm.words_asked() + true16.words_asked(),
          .unexplained = std::move(learned.unexplained)};
}

}  // namespace unkern::gcn::learn
