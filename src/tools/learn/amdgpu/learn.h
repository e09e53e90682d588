#pragma once

#include <unkern/learn.h>

#include "target/amdgpu/gcn/processor.h"

namespace unkern::gcn::learn {

/// unkern::learn_table for one of AMD's processors.
LearnReport learn_into(const Processor& processor, const LearnOptions& options,
                       const std::filesystem::path& output);

}  // namespace unkern::gcn::learn
