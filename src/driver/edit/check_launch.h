// Whether the kernels of a new image can be launched as it declares, and get all that they use.
#pragma once

#include "driver/edit/review.h"
#include "target/targets.h"

namespace unkern::edit {

struct Objection {
  std::size_t kernel;  // its index in the new image
  std::string problem;
  std::string remedy;
  bool is_of_block_size = false;
  std::optional<std::uint32_t> offset;  // of the instruction to blame

  /// `listed` is the function that was installed as that kernel.
  Fault fault_in(ir::Function& listed) const;
};

/// For each kernel of `fresh`, the one of `old` that it stands for; null if there is none.
std::vector<const Kernel*> pair_kernels(const Module& old, const Module& fresh);

/// What `old`, if there is one, had wrong already is not held against `fresh`.
std::vector<Objection> check_launches(const Module* old, const Module& fresh,
                                      target::Targets& targets,
                                      std::span<const ir::Function> listed = {});

}  // namespace unkern::edit
