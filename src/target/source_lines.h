// Which line of which source file each instruction was compiled from.
#pragma once

#include <unkern/binary.h>

#include "object/dwarf/section.h"

namespace unkern::target {

class SourceLines {
 public:
  /// Throws Error for a line table that cannot be read.
  explicit SourceLines(Module module);

  const Module& module() const { return module_; }
  /// "scale.cu:12", fit to be shown; empty where that is not known.
  std::string at(const Kernel& kernel, std::uint64_t offset) const;

 private:
  Module module_;
  std::vector<dwarf::LineRow> rows_;  // by place
};

}  // namespace unkern::target
