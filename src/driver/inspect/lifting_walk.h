// input::walk, for the commands that analyse each kernel.
#pragma once

#include "input/walk.h"
#include "target/targets.h"

namespace unkern::inspect {

class LiftingVisitor : public input::Visitor {
 public:
  explicit LiftingVisitor(const DecodeOptions& options) : targets_(options.table) {}

  virtual void visit(const Module& module, const Kernel& kernel, const ir::Function& function,
                     TextBuffer& out) = 0;

 protected:
  target::Targets& targets() { return targets_; }

 private:
  void visit(const input::Piece& piece, TextBuffer& out) final {
    for (const Kernel* kernel : piece.kernels)
      visit(*piece.module, *kernel, targets_.lift(*piece.module, *kernel), out);
  }

  target::Targets targets_;
};

inline Problems walk_lifted(const Binary& binary, const DecodeOptions& options,
                            std::function<std::unique_ptr<input::Visitor>()> make_visitor,
                            const TextSink& sink) {
  target::check_table_is_of_use(binary.name(), binary.images(), options.table);
  const auto emit = [&](const input::Piece& /*piece*/, std::string_view text) { sink(text); };
  return input::walk(binary, options,
                     {input::machine_code_in_pieces, std::move(make_visitor), emit});
}

/// For a function in the place of a visitor.
template <typename Visit>
Problems for_each_function(const Binary& binary, const DecodeOptions& options, const Visit& visit,
                           const TextSink& sink) {
  struct Caller : LiftingVisitor {
    Caller(const DecodeOptions& options, const Visit& to_call)
        : LiftingVisitor(options), call(to_call) {}
    void visit(const Module& module, const Kernel& kernel, const ir::Function& function,
               TextBuffer& out) override {
      call(module, kernel, function, out);
    }
    const Visit& call;
  };
  return walk_lifted(
      binary, options, [&] { return std::make_unique<Caller>(options, visit); }, sink);
}

}  // namespace unkern::inspect
