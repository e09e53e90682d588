#include <unkern/verify.h>

#include <atomic>

#include "base/text.h"
#include "listing/labels.h"
#include "listing/table_choice.h"
#include "model/walk.h"
#include "sass/verifier.h"

namespace unkern {
namespace {

struct Totals {
  std::atomic<std::uint64_t> instructions;
  std::atomic<std::uint64_t> raw;
  std::atomic<std::uint64_t> differences;
};

/// Adds up the counts, and writes a line for each kernel that is not clean.
class VerifyVisitor : public model::Visitor {
 public:
  VerifyVisitor(const DecodeOptions& options, Totals& totals)
      : verifiers_(options), totals_(totals) {}

  void visit(const model::Piece& piece, TextBuffer& out) override {
    sass::Verifier& verifier = verifiers_.of(*piece.module);
    for (const Kernel* kernel : piece.kernels) {
      const auto labels = listing::label_functions(*kernel);
      const sass::Counts counts = verifier.verify({.bytes = kernel->code, .symbols = labels});
      totals_.instructions += counts.instructions;
      totals_.raw += counts.raw;
      totals_.differences += counts.differences;
      if (counts.raw == 0 && counts.differences == 0) continue;
      base::put(out, kernel->id(), " ", piece.module->arch(), " ", base::quote_name(kernel->name),
                ": ", base::counted(counts.raw, "raw word"), ", ",
                base::counted(counts.differences, "difference"), "\n");
    }
  }

 private:
  listing::Engines<sass::Verifier> verifiers_;
  Totals& totals_;
};

}  // namespace

Verification verify(const Binary& binary, const DecodeOptions& options) {
  listing::check_table_is_of_use(binary, options);
  Verification result;
  Totals totals;
  const auto make_visitor = [&] { return std::make_unique<VerifyVisitor>(options, totals); };
  const auto emit = [&](const model::Piece& piece, std::string_view findings) {
    if (piece.first) ++result.images;
    result.kernels += piece.kernels.size();
    result.findings += findings;
  };
  result.problems = model::walk(binary, options, {model::cubins_in_pieces, make_visitor, emit});
  result.instructions = totals.instructions;
  result.raw = totals.raw;
  result.differences = totals.differences;
  return result;
}

}  // namespace unkern
