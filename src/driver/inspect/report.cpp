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
#include "target/source_lines.h"

UNKERN_EMBEDDED(page)
UNKERN_EMBEDDED(page_script)
UNKERN_EMBEDDED(dagre)

namespace unkern {
namespace {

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
    put(out, R"(<script type="application/json" class="summary">{"id":")", kernel.id(),
        R"(","name":)", script_text(kernel.demangled()), R"(,"arch":)", script_text(module.arch()),
        R"(,"instructions":)", function.instructions.size(), R"(,"registers":)", kernel.registers,
        R"(,"shared":)", kernel.shared, R"(,"frame":)", kernel.frame_size, R"(,"warps":)",
        occupancy.warps, R"(,"mostWarps":)", occupancy.most, R"(,"limit":")", occupancy.limit,
        R"(","findings":)", verdict.findings.size(),
        "}</script>\n<script type=\"application/json\">");
    put_lines(module, kernel, function, out);
    put_effects(function, out);
    put_graph(function, out);
    put_list(out, R"(,"findings":)", verdict.findings, [&](const ir::Finding& finding) {
      put(out, "[", finding.index, ",", finding.other, ",", script_text(finding.message), "]");
    });
    put(out, "}</script>\n");
  }

 private:
  // Each is its text and, for an instruction, its instruction and offset, and its source where that
  // changes.
  void put_lines(const Module& module, const Kernel& kernel, const ir::Function& function,
                 TextBuffer& out) {
    if (!sources_ || &sources_->module().image() != &module.image()) sources_.emplace(module);
    const target::SourceLines& sources = *sources_;
    std::vector<listing::TextLine> lines = listing::lines_of(targets(), module, kernel, text_);
    std::erase_if(lines, [&](const listing::TextLine& line) {
      return !line.is_instruction() && !(line.is_label() && line.text.starts_with(".L")) &&
             !line.text.starts_with('$');
    });
    std::string last;
    put_list(out, R"({"lines":)", lines, [&](const listing::TextLine& line) {
      put(out, "[", script_text(line.text));
      if (const ir::Index index = function.index_at(line.offset); index != ir::kNowhere) {
        put(out, ",", index, ",", line.offset);
        const std::string source = sources.at(kernel, line.offset);
        if (std::exchange(last, source) != source) put(out, ",", script_text(source));
      }
      put(out, "]");
    });
  }

  // For each instruction: the counters that it signals and waits on, then a number for each access.
  static void put_effects(const ir::Function& function, TextBuffer& out) {
    put_list(out, R"(,"files":)", function.machine->files, [&](const ir::RegisterFile& file) {
      put(out, "[\"", file.name, "\",", file.first, ",", file.count, "]");
    });
    put_list(out, R"(,"counters":)", function.machine->counters,
             [&](std::string_view name) { put(out, "\"", name, "\""); });
    put_list(out, R"(,"effects":)", function.instructions, [&](const ir::Instruction& instruction) {
      put(out, "[", instruction.result_signals | instruction.source_signals, ",",
          instruction.waits.counters());
      for (const ir::Access& access : function.accesses_of(instruction)) {
        if (access.slot != ir::kAssumed)
          put(out, ",", access.count << 11 | access.first << 1 | (access.writes ? 1 : 0));
      }
      put(out, "]");
    });
  }

  static void put_graph(const ir::Function& function, TextBuffer& out) {
    put_list(out, R"(,"blocks":)", function.blocks, [&](const ir::Block& block) {
      put(out, "[", block.first, ",", block.end, ",",
          block.loop != ir::kNowhere ? function.loops[block.loop].depth : 0, ",",
          block.is_reached ? 1 : 0);
      std::vector<ir::BlockIndex> next = block.successors;
      if (block.callee != ir::kNowhere) next.push_back(function.subroutines[block.callee].entry);
      put_list(out, ",", next, [&](ir::BlockIndex index) { put(out, index); });
      put(out, "]");
    });
    const analysis::Liveness liveness(function);
    std::vector<ir::RegisterSet> taken;
    put_list(out, R"(,"pressure":)", function.blocks, [&](const ir::Block& block) {
      liveness.taken_in(&block - function.blocks.data(), taken);
      put_list(out, "", taken,
               [&](const ir::RegisterSet& set) { put(out, function.machine->count_general(set)); });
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
  sink(concat("<script>start(",
              script_text(std::filesystem::path(binary.name()).filename().native()),
              ");</script>\n"));
  return problems;
}

}  // namespace unkern
