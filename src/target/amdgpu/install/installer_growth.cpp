// Additions are gathered and made all at once, since the code object is taken apart anew for them.

#include "target/amdgpu/code_object/growth.h"
#include "target/amdgpu/install/installer.h"
#include "text/growth.h"

namespace unkern::amdgpu {

void Installer::check_growth(const char* at, bool is_of_functions) const {
  const Elf64_Ehdr& header = object_.elf.header;
  const std::string_view problem = header.e_ident[EI_OSABI] != kHsaAbi
                                       ? "only a code object for HSA can grow or shrink"
                                   : is_of_functions && version_of(header) < 3
                                       ? "functions are added and removed from code object v3 on"
                                       : "";
  if (!problem.empty()) at != nullptr ? blame(at, problem) : fail(problem);
}

void Installer::claim_name(const char* at, const std::string& name) {
  if (name.empty() || name.find('\0') != std::string::npos) blame(at, "this needs a name");
  if (object_.find_symbol(name) || object_.find_address(name) || !new_names_.insert(name).second)
    blame(at, "the module has something else of the name ", quote_name(name));
}

void Installer::add_variable(const ir::Variable& variable) {
  if (const auto index = object_.find_symbol(variable.name)) {
    const elf::Model::Symbol& old = object_.elf.symbols[*index];
    const bool is_global = variable.space == ir::Variable::Space::kGlobal;
    if (object_.is_loaded(old.section()) && ELF64_ST_TYPE(old.entry.st_info) == STT_OBJECT &&
        old.entry.st_size == variable.size && !variable.name.ends_with(kDescriptorSuffix) &&
        is_global == ((object_.elf.sections[old.section()].header.sh_flags & SHF_WRITE) != 0)) {
      const elf::Model::Section& section = object_.elf.sections[old.section()];
      const std::uint64_t offset = object_.address_of(old) - object_.address_of(old.section());
      const Bytes all = section.content.bytes();
      const Bytes rest = all.subspan(std::min<std::uint64_t>(offset, all.size()));
      return check_redeclaration(variable,
                                 rest.first(std::min<std::uint64_t>(variable.size, rest.size())),
                                 offset, section.header.sh_addralign);
    }
  }
  check_growth(variable.at, /*is_of_functions=*/false);
  if (variable.name.ends_with(kDescriptorSuffix))
    blame(variable.at, "the loader would take a name that ends in `", kDescriptorSuffix,
          "` for a kernel's");
  if (variable.size > elf::kLargestImage)
    blame(variable.at, "a variable in a code object has at most ", elf::kLargestImage, " bytes");
  claim_name(variable.at, variable.name);
  new_variables_.push_back(blank_variable(variable));
}

std::size_t Installer::add_function(const ir::Function& listed) {
  check_growth(listed.at, /*is_of_functions=*/true);
  BlankFunction function = blank_function(object_.target, listed);
  claim_name(listed.at, function.name);
  claim_name(listed.at, concat(function.name, kDescriptorSuffix));
  new_functions_.push_back(std::move(function));
  return object_.functions.size() + new_functions_.size() - 1;
}

void Installer::remove_function(std::size_t index) {
  check_growth(nullptr, /*is_of_functions=*/true);
  codes_[index] = {.map = {object_.functions.at(index).code.size(), 0}, .is_removed = true};
}

void Installer::make_additions() {
  if (new_variables_.empty() && new_functions_.empty()) return;
  object_ = with_additions(std::move(object_), std::exchange(new_variables_, {}),
                           std::exchange(new_functions_, {}));
}

ir::Base Installer::base_of(std::size_t index) const {
  return object_.functions[index].section >= object_.first_added_section ? ir::Base::kBlank : base_;
}

}  // namespace unkern::amdgpu
