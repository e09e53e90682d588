// All that makes a proof for one kernel besides its terms: what it agrees on with its launch, its
// module and its callees; and its hazards.
#pragma once

#include <unkern/prove.h>

#include "target/targets.h"
#include "text/line_index.h"

namespace unkern::proving {

/// One of the two kernels.
struct Version {
  const Module& module;
  const Kernel& kernel;
  /// What it was assembled from, if it was: the function, and the text that that lies in. It is
  /// asked only when it is needed.
  std::function<std::pair<const ir::Function*, LineIndex*>()> listed;
  bool lacks_module = false;  // its image has only stand-ins for the rest
};

/// It keeps what it has learned, so have one for each thread.
class KernelProver {
 public:
  explicit KernelProver(std::optional<Table> table) : targets_(std::move(table)) {}

  Proof prove(const Version& old, const Version& fresh);

 private:
  /// What was found out about the two modules that were last compared.
  struct Modules {
    Module old;
    Module fresh;
    std::optional<std::string> data_difference;
    std::optional<std::vector<std::pair<const Kernel*, std::string>>> doubtful_functions;
  };

  struct Outcome {
    std::optional<std::uint64_t> offset;
    std::string objection;  // empty if there is none
    bool uses_module = false;
    bool may_call = false;
  };

  Outcome prove_alone(const Version& old, const Version& fresh);
  std::string compare_modules(const Version& old, const Version& fresh, const Outcome& outcome);
  std::vector<std::pair<const Kernel*, std::string>> find_doubtful_functions(const Module& old,
                                                                             const Module& fresh);

  target::Targets targets_;
  std::optional<Modules> modules_;
};

/// The same for a kernel with no proof, and why it has none.
Proof unproved(const Module& module, const Kernel& kernel, std::string why);

}  // namespace unkern::proving
