#pragma once

#include <map>

#include "target/nvidia/cubin/editable_cubin.h"
#include "target/nvidia/listing/kernel_info.h"

namespace unkern::nvidia {

/// Where the places in a kernel's old code that symbols and debug information refer to are in the
/// new.
class CodeMap {
 public:
  /// `anchors` are those of the old code, which the function's `.Dn` labels stand for.
  CodeMap(const EditableCubin& cubin, std::size_t kernel, std::span<const std::uint64_t> anchors,
          const ir::Function& listed);

  std::uint64_t operator()(std::uint64_t offset) const;
  bool moves_anything() const;

 private:
  sass::Layout old_layout_;
  sass::Layout new_layout_;
  std::map<std::size_t, std::size_t> places_;  // by the instructions' indices
};

}  // namespace unkern::nvidia
