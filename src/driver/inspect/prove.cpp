#include <unkern/prove.h>

#include "driver/edit/patch_in_batches.h"
#include "driver/inspect/listed.h"
#include "input/walk.h"
#include "support/fail.h"

namespace unkern {
namespace {

/// The kernels of the earlier file, by name. Any thread may ask.
class Originals {
 public:
  struct Place {
    std::size_t image;
    std::size_t index;
    std::string arch;
  };

  Originals(const Binary& binary, const DecodeOptions& options)
      : binary_(binary), options_(options) {}

  std::span<const Place> named(std::string_view name) {
    std::call_once(is_indexed_, [&] { index(); });
    const auto found = places_.find(name);
    return found != places_.end() ? std::span(found->second) : std::span<const Place>();
  }

  Problems problems;

 private:
  void index() {
    const auto access = [](const Image& image) {
      return is_machine_code(image.kind) ? input::Access::kWhole : input::Access::kSkip;
    };
    const auto note = [&](const input::Piece& piece, std::string_view /*text*/) {
      for (const Kernel* kernel : piece.kernels)
        places_[std::string(kernel->name)].push_back(
            {kernel->image, kernel->number - 1, piece.module->arch()});
    };
    Scope scope;
    scope.threads = options_.threads;
    problems = input::walk(
        binary_, scope, {access, input::stateless([](const input::Piece&, TextBuffer&) {}), note});
  }

  const Binary& binary_;
  const DecodeOptions& options_;
  std::once_flag is_indexed_;
  std::map<std::string, std::vector<Place>, std::less<>> places_;
};

struct Job {
  const Binary& before;
  const Binary& after;
  const DecodeOptions& options;
  inspect::Listed old_listed{before};
  inspect::Listed new_listed{after};
  Originals originals{before, options};
  std::mutex mutex;
  std::map<std::pair<std::size_t, std::size_t>, Proof> proofs;
};

class Visitor : public input::Visitor {
 public:
  explicit Visitor(Job& job) : job_(job), prover_(job.options.table) {}

  void visit(const input::Piece& piece, TextBuffer& /*out*/) override {
    for (const Kernel* kernel : piece.kernels) {
      Proof proof = prove(*piece.module, *kernel);
      const std::scoped_lock lock(job_.mutex);
      job_.proofs[{kernel->image, kernel->number}] = std::move(proof);
    }
  }

 private:
  const Module& open(std::size_t image) {
    if (!opened_ || opened_->image().index != image) opened_ = job_.before.open(image);
    return *opened_;
  }

  Proof prove_against(std::size_t image, std::size_t index, const Module& module,
                      const Kernel& kernel) {
    const Module& old = open(image);
    if (job_.old_listed.has_lost_symbols(old.kernels()[index]) ||
        job_.new_listed.has_lost_symbols(kernel))
      return proving::unproved(module, kernel,
                               "a listing of it names symbols that only its module has");
    return prover_.prove(job_.old_listed.version_of(old, old.kernels()[index]),
                         job_.new_listed.version_of(module, kernel));
  }

  // A patched file has each kernel where the original has it, and then no search is needed.
  bool is_in_its_place(const Module& module, const Kernel& kernel) {
    const auto images = job_.before.images();
    if (images.size() != job_.after.images().size() ||
        images[kernel.image].arch != module.image().arch ||
        images[kernel.image].kind != module.image().kind)
      return false;
    const auto kernels = open(kernel.image).kernels();
    return kernel.number <= kernels.size() && kernels[kernel.number - 1].name == kernel.name;
  }

  // Several images may each have a kernel of that name, and any of them may be its original.
  Proof prove(const Module& module, const Kernel& kernel) {
    if (is_in_its_place(module, kernel))
      return prove_against(kernel.image, kernel.number - 1, module, kernel);
    const auto places = job_.originals.named(kernel.name);
    std::optional<Proof> first;
    for (const auto& [image, index, arch] : places) {
      if (arch != module.arch()) continue;
      Proof proof = prove_against(image, index, module, kernel);
      if (proof.proved) return proof;
      if (!first) first = std::move(proof);
    }
    return first.value_or(proving::unproved(
        module, kernel,
        places.empty()
            ? concat(job_.before.name(), " has no kernel of this name")
            : concat("it is for ", module.arch(), ", and the original for ", places[0].arch)));
  }

  Job& job_;
  proving::KernelProver prover_;
  std::optional<Module> opened_;
};

}  // namespace

bool Proofs::proved() const {
  return problems.errors.empty() && !kernels.empty() &&
         std::ranges::all_of(kernels, &Proof::proved);
}

Proofs prove(const Binary& before, const Binary& after, const DecodeOptions& options) {
  // Only in the original's module does a listing's kernel have the symbols that it names.
  const Binary::Impl& file = after.impl();
  if (file.lacks_module && !before.impl().listing) {
    if (auto proofs = edit::prove_in_place(before, {after.name(), file.listing->text}, options))
      return {std::move(*proofs)};
  }

  Job job{before, after, options};
  Proofs result;
  result.problems =
      input::walk(after, options,
                  {input::machine_code_in_pieces, [&] { return std::make_unique<Visitor>(job); },
                   [](const input::Piece& /*piece*/, std::string_view /*text*/) {}});
  std::ranges::move(job.originals.problems.errors, std::back_inserter(result.problems.errors));
  for (auto& [id, proof] : job.proofs) result.kernels.push_back(std::move(proof));
  return result;
}

}  // namespace unkern
