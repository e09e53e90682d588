// `report`: page/ has the page, and this adds two JSON elements for each kernel. The page reads the
// large one only when the kernel is chosen.

#include <unkern/analysis.h>

#include <atomic>

#include "analysis/liveness.h"
#include "analysis/occupancy.h"
#include "driver/inspect/lifting_walk.h"
#include "driver/inspect/results.h"
#include "driver/listing/kernel_text.h"
#include "support/embedded.h"
#include "support/fail.h"
#include "support/json.h"
#include "target/source_lines.h"

UNKERN_EMBEDDED(page)
UNKERN_EMBEDDED(page_script)
UNKERN_EMBEDDED(dagre)

namespace unkern {
namespace {

// More than a browser opens.
constexpr std::size_t kMostInstructions = 3'000'000;

constexpr auto kInScript = JsonWriter::Style::kInScript;

class KernelReporter : public inspect::LiftingVisitor {
 public:
  KernelReporter(const DecodeOptions& options, std::atomic<std::size_t>& instructions)
      : LiftingVisitor(options), instructions_(instructions) {}

  void visit(const Module& module, const Kernel& kernel, const ir::Function& function,
             TextBuffer& out) override {
    if ((instructions_ += function.instructions.size()) > kMostInstructions) return;
    const ir::Verdict verdict = inspect::find_hazards(function);
    const analysis::Occupancy occupancy =
        analysis::occupancy_of(kernel, function.target->capacity(kernel));
    put(out, R"(<script type="application/json" class="summary">)");
    JsonWriter summary(out, kInScript);
    summary.begin_object().member("id", kernel.id()).member("name", kernel.demangled());
    summary.member("arch", module.arch()).member("instructions", function.instructions.size());
    summary.member("registers", kernel.registers).member("shared", kernel.shared);
    summary.member("frame", kernel.frame_size).member("warps", occupancy.warps);
    summary.member("mostWarps", occupancy.most).member("limit", occupancy.limit);
    summary.member("findings", verdict.findings.size()).end_object();

    put(out, "</script>\n<script type=\"application/json\">");
    JsonWriter json(out, kInScript);
    put_lines(module, kernel, function, json.begin_object());
    put_effects(function, json);
    put_graph(function, json);
    json.key("findings").array(verdict.findings, [&](const ir::Finding& finding) {
      json.begin_array()
          .value(finding.index)
          .value(finding.other)
          .value(finding.message)
          .end_array();
    });
    json.end_object();
    put(out, "</script>\n");
  }

 private:
  // Each is its text and, for an instruction, its index and offset, and its source where that
  // changes.
  void put_lines(const Module& module, const Kernel& kernel, const ir::Function& function,
                 JsonWriter& json) {
    if (!sources_ || &sources_->module().image() != &module.image()) sources_.emplace(module);
    const target::SourceLines& sources = *sources_;
    std::vector<listing::TextLine> lines = listing::lines_of(targets(), module, kernel, text_);
    std::erase_if(lines, [&](const listing::TextLine& line) {
      return !line.is_instruction() && !(line.is_label() && line.text.starts_with(".L")) &&
             !line.text.starts_with('$');
    });
    std::string last;
    json.key("lines").array(lines, [&](const listing::TextLine& line) {
      json.begin_array().value(line.text);
      if (const ir::Index index = function.index_at(line.offset); index != ir::kNowhere) {
        json.value(index).value(line.offset);
        const std::string source = sources.at(kernel, line.offset);
        if (std::exchange(last, source) != source) json.value(source);
      }
      json.end_array();
    });
  }

  // For each instruction: the counters that it signals and waits on, then a number for each access.
  static void put_effects(const ir::Function& function, JsonWriter& json) {
    json.key("files").array(function.machine->files, [&](const ir::RegisterFile& file) {
      json.begin_array().value(file.name).value(file.first).value(file.count).end_array();
    });
    json.key("counters").array(function.machine->counters);
    json.key("effects").array(function.instructions, [&](const ir::Instruction& instruction) {
      json.begin_array().value(instruction.result_signals | instruction.source_signals);
      json.value(instruction.waits.counters());
      for (const ir::Access& access : function.accesses_of(instruction)) {
        if (access.slot != ir::kAssumed)
          json.value(access.count << 11 | access.first << 1 | (access.writes ? 1 : 0));
      }
      json.end_array();
    });
  }

  static void put_graph(const ir::Function& function, JsonWriter& json) {
    json.key("blocks").array(function.blocks, [&](const ir::Block& block) {
      std::vector<ir::BlockIndex> next = block.successors;
      if (block.callee != ir::kNowhere) next.push_back(function.subroutines[block.callee].entry);
      json.begin_array().value(block.first).value(block.end);
      json.value(block.loop != ir::kNowhere ? function.loops[block.loop].depth : 0);
      json.value(block.is_reached ? 1 : 0).array(next).end_array();
    });

    const analysis::Liveness liveness(function);
    std::vector<ir::RegisterSet> taken;
    json.key("pressure").array(function.blocks, [&](const ir::Block& block) {
      liveness.taken_in(&block - function.blocks.data(), taken);
      json.array(taken, [&](const ir::RegisterSet& set) {
        json.value(function.machine->count_general(set));
      });
    });
  }

  std::optional<target::SourceLines> sources_;
  TextBuffer text_;
  std::atomic<std::size_t>& instructions_;
};

}  // namespace

Problems write_report(const Binary& binary, const DecodeOptions& options, const TextSink& sink) {
  std::atomic<std::size_t> instructions = 0;
  std::string kernels;
  Problems problems = inspect::walk_lifted(
      binary, options, [&] { return std::make_unique<KernelReporter>(options, instructions); },
      [&](std::string_view text) { kernels += text; });
  if (instructions > kMostInstructions) {
    fail(binary.name(), ": a page holds up to ", kMostInstructions,
         " instructions, and these kernels have ", instructions.load(),
         "; select some with --arch or -k");
  }
  sink(concat(embedded_page(), "<script>", embedded_dagre(), "\n</script>\n<script>",
              embedded_page_script(), "</script>\n"));
  sink(kernels);
  TextBuffer title;
  JsonWriter(title, kInScript).value(std::filesystem::path(binary.name()).filename().native());
  sink(concat("<script>start(", title.view(), ");</script>\n"));
  return problems;
}

}  // namespace unkern
