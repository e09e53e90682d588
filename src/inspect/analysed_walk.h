#pragma once

#include "listing/analyser.h"
#include "model/walk.h"

namespace unkern::inspect {

/// Calls `visit(module, kernel, analysis, out)` on any thread, and `emit` with the text in order.
template <typename Visit, typename Emit>
Problems for_each_analysis(const Binary& binary, const DecodeOptions& options, const Visit& visit,
                           const Emit& emit) {
  struct Visitor : model::Visitor {
    Visitor(const DecodeOptions& options, const Visit& to_call)
        : analyser(options.table), call(to_call) {}
    void visit(const model::Piece& piece, TextBuffer& out) override {
      for (const Kernel* kernel : piece.kernels)
        call(*piece.module, *kernel, *analyser.analyse(*piece.module, *kernel), out);
    }
    listing::Analyser analyser;
    const Visit& call;
  };
  listing::check_table_is_of_use(binary, options);
  return model::walk(
      binary, options,
      {model::machine_code_in_pieces, [&] { return std::make_unique<Visitor>(options, visit); },
       [&](const model::Piece& /*piece*/, std::string_view text) { emit(text); }});
}

}  // namespace unkern::inspect
