// `report`: page/ has the page, and this adds two JSON elements for each kernel. The page reads the
// large one only when the kernel is chosen.

#include <unkern/analysis.h>

#include <atomic>

#include "analysis/liveness.h"
#include "input/occupancy.h"
#include "inspect/analysed_walk.h"
#include "listing/kernel_text.h"
#include "listing/source_lines.h"
#include "support/embedded.h"
#include "support/fail.h"

UNKERN_EMBEDDED(page)
UNKERN_EMBEDDED(page_script)
UNKERN_EMBEDDED(dagre)

namespace unkern {
namespace {

using analysis::StepIndex;

// More than a browser opens.
constexpr std::size_t kMostInstructions = 3'000'000;

// JSON that cannot end its element.
std::string script_text(std::string_view text) {
  std::string json = quote_json(text);
  for (std::size_t at = 0; (at = json.find('<', at)) != std::string::npos;)
    json.replace(at, 1, "\\u003c");
  return json;
}

template <typename Items, typename PutItem>
void put_list(TextBuffer& out, std::string_view before, const Items& items,
              const PutItem& put_item) {
  put(out, before, "[");
  std::string_view separator;
  for (const auto& item : items) {
    put(out, std::exchange(separator, ","));
    put_item(item);
  }
  put(out, "]");
}

class KernelReporter : public inspect::AnalysingVisitor {
 public:
  KernelReporter(const DecodeOptions& options, std::atomic<std::size_t>& instructions)
      : AnalysingVisitor(options), writer_(options), instructions_(instructions) {}

  void visit(const Module& module, const Kernel& kernel, const listing::Analysis& analysis,
             TextBuffer& out) override {
    if ((instructions_ += analysis.program.steps.size()) > kMostInstructions) return;
    const analysis::Verdict verdict = analysis.find_hazards();
    const input::Occupancy occupancy = input::occupancy_of(kernel, module.arch());
    put(out, R"(<script type="application/json" class="summary">{"id":")", kernel.id(),
        R"(","name":)", script_text(kernel.demangled()), R"(,"arch":)", script_text(module.arch()),
        R"(,"instructions":)", analysis.program.steps.size(), R"(,"registers":)", kernel.registers,
        R"(,"shared":)", kernel.shared, R"(,"frame":)", kernel.frame_size, R"(,"warps":)",
        occupancy.warps, R"(,"mostWarps":)", occupancy.most, R"(,"limit":")", occupancy.limit,
        R"(","findings":)", verdict.findings.size(),
        "}</script>\n<script type=\"application/json\">");
    put_lines(module, kernel, analysis.program, out);
    put_effects(analysis.program, out);
    put_graph(analysis, out);
    put_list(out, R"(,"findings":)", verdict.findings, [&](const analysis::Finding& finding) {
      put(out, "[", finding.step, ",", finding.other, ",", script_text(finding.message), "]");
    });
    put(out, "}</script>\n");
  }

 private:
  // Each is its text and, for an instruction, its step and offset, and its source where that
  // changes.
  void put_lines(const Module& module, const Kernel& kernel, const analysis::Program& program,
                 TextBuffer& out) {
    if (!sources_ || &sources_->module().image() != &module.image()) sources_.emplace(module);
    const listing::SourceLines& sources = *sources_;
    std::vector<listing::TextLine> lines = listing::lines_of(writer_, module, kernel, text_);
    std::erase_if(lines, [&](const listing::TextLine& line) {
      return !line.is_instruction() && !(line.is_label() && line.text.starts_with(".L")) &&
             !line.text.starts_with('$');
    });
    std::string last;
    put_list(out, R"({"lines":)", lines, [&](const listing::TextLine& line) {
      put(out, "[", script_text(line.text));
      if (const StepIndex step = program.step_at(line.offset); step != analysis::kNowhere) {
        put(out, ",", step, ",", line.offset);
        const std::string source = sources.at(kernel, line.offset);
        if (std::exchange(last, source) != source) put(out, ",", script_text(source));
      }
      put(out, "]");
    });
  }

  // For each step: the counters that it signals and waits on, then a number for each access.
  static void put_effects(const analysis::Program& program, TextBuffer& out) {
    put_list(out, R"(,"files":)", program.machine->files, [&](const analysis::RegisterFile& file) {
      put(out, "[\"", file.name, "\",", file.first, ",", file.count, "]");
    });
    put_list(out, R"(,"counters":)", program.machine->counters,
             [&](std::string_view name) { put(out, "\"", name, "\""); });
    put_list(out, R"(,"effects":)", program.steps, [&](const analysis::Step& step) {
      put(out, "[", step.result_signals | step.source_signals, ",", step.waits.counters());
      for (const analysis::Access& access : program.accesses_of(step)) {
        if (access.slot != analysis::kAssumed)
          put(out, ",", access.count << 11 | access.first << 1 | (access.writes ? 1 : 0));
      }
      put(out, "]");
    });
  }

  static void put_graph(const listing::Analysis& analysis, TextBuffer& out) {
    const analysis::Graph& graph = analysis.graph;
    put_list(out, R"(,"blocks":)", graph.blocks, [&](const analysis::Block& block) {
      put(out, "[", block.first, ",", block.end, ",",
          block.loop != analysis::kNowhere ? graph.loops[block.loop].depth : 0, ",",
          block.is_reached ? 1 : 0);
      std::vector<analysis::BlockIndex> next = block.successors;
      if (block.callee != analysis::kNowhere) next.push_back(graph.functions[block.callee].entry);
      put_list(out, ",", next, [&](analysis::BlockIndex index) { put(out, index); });
      put(out, "]");
    });
    const analysis::Liveness liveness(analysis.program, graph);
    std::vector<analysis::RegisterSet> taken;
    put_list(out, R"(,"pressure":)", graph.blocks, [&](const analysis::Block& block) {
      liveness.taken_in(&block - graph.blocks.data(), taken);
      put_list(out, "", taken, [&](const analysis::RegisterSet& set) {
        put(out, analysis.program.machine->count_general(set));
      });
    });
  }

  listing::SourceWriter writer_;
  std::optional<listing::SourceLines> sources_;
  TextBuffer text_;
  std::atomic<std::size_t>& instructions_;
};

}  // namespace

Problems write_report(const Binary& binary, const DecodeOptions& options, const TextSink& sink) {
  std::atomic<std::size_t> instructions = 0;
  std::string kernels;
  Problems problems = inspect::walk_analysed(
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
  sink(concat("<script>start(",
              script_text(std::filesystem::path(binary.name()).filename().native()),
              ");</script>\n"));
  return problems;
}

}  // namespace unkern
