#include "target/source_files.h"

#include "target/amdgpu/source/file.h"
#include "target/amdgpu/source/statements.h"

namespace unkern::target {

bool may_be_source_file(std::string_view text) {
  return text.find(".amdgcn_target") != std::string_view::npos ||
         text.find(".amdhsa_kernel") != std::string_view::npos;
}

bool is_source_file(std::string_view code) try {
  return find_source_target(code).has_value();
} catch (const Fault&) {
  return true;  // one with a wrong target, which its reader blames
}

std::optional<std::string_view> find_source_target(std::string_view code) {
  return amdgpu::source::find_target(code);
}

std::shared_ptr<ir::SourceFile> cut_source_file(std::string_view code, const SymbolTable& symbols,
                                                const ir::Heading& heading,
                                                std::vector<ir::Function>& functions,
                                                Faults& faults) {
  return amdgpu::source::cut_file(code, symbols, heading, functions, faults);
}

}  // namespace unkern::target
