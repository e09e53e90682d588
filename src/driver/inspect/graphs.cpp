// `cfg`, in its three formats.

#include <unkern/analysis.h>

#include "analysis/liveness.h"
#include "driver/inspect/lifting_walk.h"
#include "driver/inspect/results.h"
#include "driver/listing/live_margin.h"

namespace unkern {
namespace {

using ir::Block;
using ir::BlockIndex;
using ir::kNowhere;

// In a DOT string, a backslash starts an escape and an ampersand an entity.
std::string dot_text(std::string_view name) {
  std::string text;
  for (const char c : printable(name))
    text += c == '&' ? "&amp;" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return text;
}

class GraphWriter {
 public:
  GraphWriter(const Module& module, const Kernel& kernel, const ir::Function& function, bool live,
              TextBuffer& out)
      : arch_(module.arch()),
        kernel_(kernel),
        function_(function),
        blocks_(inspect::shown_blocks(function_)),
        out_(out) {
    if (live) liveness_.emplace(function_);
  }

  void put_text() {
    put(out_, "\nkernel ", kernel_.id(), " ", arch_, " ", quote_name(kernel_.name), ": ",
        counted(blocks_.size(), "block"), ", ", counted(function_.loops.size(), "loop"), "\n");
    for (BlockIndex index = 0; index < blocks_.size(); ++index) {
      const Block& block = blocks_[index];
      if (block.subroutine != 0 && function_.subroutines[block.subroutine].entry == index)
        put(out_, "function ", quote_name(function_.subroutines[block.subroutine].name), "\n");
      put(out_, "  ", Hex{start_of(index)}, "-", Hex{end_of(index)}, " ->");
      for (const BlockIndex next : block.successors) put(out_, " ", Hex{start_of(next)});
      put(out_, ending_of(block), notes_on(index), "\n");
      put_live("      ", index, "\n");
    }
  }

  void put_live(std::string_view before, BlockIndex index, std::string_view after) {
    if (!liveness_) return;
    put(out_, before, "live: ");
    listing::put_register_ranges(*function_.machine, liveness_->at_start(index), out_);
    put(out_, after);
  }

  void put_dot() {
    const auto node = [&](BlockIndex index) {
      return concat("\"", kernel_.id(), ":", Hex{start_of(index)}, "\"");
    };
    put(out_, "subgraph \"cluster_", kernel_.id(), "\" {\n  label=\"",
        dot_text(kernel_.demangled()), "\";\n");
    for (BlockIndex index = 0; index < blocks_.size(); ++index) {
      const Block& block = blocks_[index];
      put(out_, "  ", node(index), " [label=\"", Hex{start_of(index)}, dot_text(notes_on(index)),
          "\\l");
      put_live("", index, "\\l");
      for (ir::Index i = block.first; i < block.end; ++i)
        put(out_, "  ", dot_text(function_.target->text_of(function_, i)), "\\l");
      put(out_, "\"];\n");
      for (const BlockIndex next : block.successors)
        put(out_, "  ", node(index), " -> ", node(next), ";\n");
      if (block.callee != kNowhere)
        put(out_, "  ", node(index), " -> ", node(function_.subroutines[block.callee].entry),
            " [style=dashed];\n");
    }
    put(out_, "}\n");
  }

  void put_json() {
    put(out_, ",\n{\"id\": \"", kernel_.id(), R"(", "name": )", quote_json(kernel_.name),
        R"(, "arch": )", quote_json(arch_), R"(, "blocks": [)");
    for (BlockIndex index = 0; index < blocks_.size(); ++index) put_json_block(index);
    put(out_, R"(], "loops": [)");
    std::string_view separator;
    for (const ir::Loop& loop : function_.loops) {
      put(out_, std::exchange(separator, ", "), R"({"header": )", start_of(loop.header),
          R"(, "depth": )", loop.depth, R"(, "parent": )",
          loop.parent != kNowhere ? concat(start_of(function_.loops[loop.parent].header)) : "null",
          "}");
    }
    put(out_, R"(], "calls": [)");
    separator = "";
    for (const Block& block : blocks_) {
      for (ir::Index i = block.first; i < block.end; ++i) {
        const ir::Instruction& instruction = function_.instructions[i];
        const bool is_known = i + 1 == block.end && block.callee != kNowhere;
        if (!is_known && !instruction.is_call_into_the_unknown()) continue;
        put(out_, std::exchange(separator, ", "), R"({"offset": )", instruction.offset,
            R"(, "target": )",
            is_known ? concat(start_of(function_.subroutines[block.callee].entry)) : "null",
            R"(, "name": )",
            is_known ? quote_json(function_.subroutines[block.callee].name) : "null", "}");
      }
    }
    put(out_, "]}");
  }

 private:
  std::uint32_t start_of(BlockIndex index) const { return inspect::start_of(function_, index); }
  std::uint32_t end_of(BlockIndex index) const { return inspect::end_of(function_, index); }

  std::size_t count_unknown(const Block& block) const {
    return std::ranges::count_if(
        std::span(function_.instructions).subspan(block.first, block.end - block.first),
        &ir::Instruction::is_unknown);
  }

  std::string_view ending_of(const Block& block) const {
    const ir::Flow flow = function_.instructions[block.end - 1].flow;
    return block.leaves                ? " unknown"
           : flow == ir::Flow::kExit   ? " exit"
           : flow == ir::Flow::kReturn ? " return"
                                       : "";
  }

  std::string notes_on(BlockIndex index) const {
    const Block& block = blocks_[index];
    std::string notes;
    if (block.callee != kNowhere)
      put(notes, "; calls ", quote_name(function_.subroutines[block.callee].name));
    if (block.loop != kNowhere) {
      const ir::Loop& loop = function_.loops[block.loop];
      put(notes,
          loop.header == index ? "; heads a loop"
                               : concat("; in the loop at ", Hex{start_of(loop.header)}),
          ", depth ", loop.depth);
    }
    if (!block.is_reached) notes += "; not reached";
    if (const std::size_t count = count_unknown(block); count != 0)
      put(notes, "; ", counted(count, "instruction"), " taken to read and write everything");
    return notes;
  }

  void put_json_block(BlockIndex index) {
    const Block& block = blocks_[index];
    put(out_, index == 0 ? "\n" : ",\n", R"(  {"start": )", start_of(index), R"(, "end": )",
        end_of(index), R"(, "successors": [)");
    std::string_view separator;
    for (const BlockIndex next : block.successors)
      put(out_, std::exchange(separator, ", "), start_of(next));
    put(out_, "]");
    if (block.loop != kNowhere)
      put(out_, R"(, "loop": )", start_of(function_.loops[block.loop].header));
    if (block.leaves) put(out_, R"(, "has_unknown_successors": true)");
    if (!block.is_reached) put(out_, R"(, "reached": false)");
    if (const std::size_t count = count_unknown(block); count != 0)
      put(out_, R"(, "unknown_effects": )", count);
    if (liveness_) {
      put(out_, R"(, "live_in": [)");
      separator = "";
      liveness_->at_start(index).for_each([&](ir::Register id) {
        const ir::RegisterFile& file = function_.machine->file_of(id);
        if (!file.is_listed) return;
        put(out_, std::exchange(separator, ", "), "\"", file.name);
        file.count == 1 ? put(out_, "\"") : put(out_, id - file.first, "\"");
      });
      put(out_, "]");
    }
    put(out_, "}");
  }

  std::string_view arch_;
  const Kernel& kernel_;

  const ir::Function& function_;

  std::span<const Block> blocks_;
  std::optional<analysis::Liveness> liveness_;
  TextBuffer& out_;
};

}  // namespace

Problems print_graphs(const Binary& binary, const GraphOptions& options, const TextSink& sink) {
  struct Frame {
    void (GraphWriter::*write)();
    std::string_view start;
    std::string_view separator;  // which each kernel's text starts with
    std::string_view end;
  };
  constexpr Frame kFrames[] = {
      {&GraphWriter::put_text, "", "\n", ""},
      {&GraphWriter::put_dot, "digraph kernels {\nnode [shape=box, fontname=monospace];\n", "",
       "}\n"},
      {&GraphWriter::put_json, "{\"kernels\": [", ",", "\n]}\n"}};
  const Frame& frame = kFrames[static_cast<int>(options.format)];
  const auto visit = [&](const Module& module, const Kernel& kernel, const ir::Function& function,
                         TextBuffer& out) {
    (GraphWriter(module, kernel, function, options.live, out).*frame.write)();
  };
  bool has_begun = false;
  Problems problems =
      inspect::for_each_function(binary, options, visit, [&](std::string_view text) {
        if (!text.empty() && !std::exchange(has_begun, true)) {
          sink(frame.start);
          text.remove_prefix(frame.separator.size());
        }
        sink(text);
      });
  sink(concat(has_begun ? "" : frame.start, frame.end));
  return problems;
}

}  // namespace unkern
