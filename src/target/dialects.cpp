#include "target/dialects.h"

#include "target/amdgpu/listing/dialect.h"
#include "target/arch_names.h"
#include "target/nvidia/listing/dialect.h"
#include "target/nvidia/sass/generation.h"

namespace unkern::target {

Dialect dialect_of(std::string_view arch) {
  const std::size_t end_of_triple = arch.find("gfx");
  if (end_of_triple != std::string_view::npos) arch.remove_prefix(end_of_triple);
  const unsigned sm = sass::sm_number(usual_name(arch));
  return sm != 0 ? nvidia::dialect_of(sm) : amdgpu::dialect_of(gcn::find_processor(arch));
}

}  // namespace unkern::target
