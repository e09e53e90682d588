// input::walk, for the commands that analyse each kernel.
#pragma once

#include "input/walk.h"
#include "listing/analyser.h"

namespace unkern::inspect {

class AnalysingVisitor : public input::Visitor {
 public:
  explicit AnalysingVisitor(const DecodeOptions& options) : analyser_(options.table) {}

  virtual void visit(const Module& module, const Kernel& kernel, const listing::Analysis& analysis,
                     TextBuffer& out) = 0;

 private:
  void visit(const input::Piece& piece, TextBuffer& out) final {
    for (const Kernel* kernel : piece.kernels)
      visit(*piece.module, *kernel, *analyser_.analyse(*piece.module, *kernel), out);
  }

  listing::Analyser analyser_;
};

inline Problems walk_analysed(const Binary& binary, const DecodeOptions& options,
                              std::function<std::unique_ptr<input::Visitor>()> make_visitor,
                              const TextSink& sink) {
  listing::check_table_is_of_use(binary, options);
  const auto emit = [&](const input::Piece& /*piece*/, std::string_view text) { sink(text); };
  return input::walk(binary, options,
                     {input::machine_code_in_pieces, std::move(make_visitor), emit});
}

/// For a function in the place of a visitor.
template <typename Visit>
Problems for_each_analysis(const Binary& binary, const DecodeOptions& options, const Visit& visit,
                           const TextSink& sink) {
  struct Caller : AnalysingVisitor {
    Caller(const DecodeOptions& options, const Visit& to_call)
        : AnalysingVisitor(options), call(to_call) {}
    void visit(const Module& module, const Kernel& kernel, const listing::Analysis& analysis,
               TextBuffer& out) override {
      call(module, kernel, analysis, out);
    }
    const Visit& call;
  };
  return walk_analysed(
      binary, options, [&] { return std::make_unique<Caller>(options, visit); }, sink);
}

}  // namespace unkern::inspect
