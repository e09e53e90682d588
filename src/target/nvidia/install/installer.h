// Putting functions from listings into a cubin.

#pragma once

#include <set>

#include "ir/installer.h"
#include "target/nvidia/cubin/cubin.h"
#include "target/nvidia/install/code_map.h"
#include "target/nvidia/install/fit_callees.h"
#include "target/nvidia/install/fit_resources.h"
#include "target/nvidia/install/marks.h"
#include "target/nvidia/listing/kernel_info.h"

namespace unkern::nvidia {

class Installer : public ir::Installer {
 public:
  Installer(EditableCubin cubin, ir::Base base);
  Installer(const Installer&) = delete;

  std::vector<std::string_view> names() const override;
  std::string arch() const override { return concat("sm_", sm_of(cubin_.elf.header)); }
  std::size_t add_function(const ir::Function& listed) override;
  void remove_function(std::size_t kernel) override { removed_.insert(kernel); }
  bool install(std::size_t kernel, const ir::Function& listed, std::vector<Fault>& notes,
               Faults& faults) override;
  ir::Installed finish(std::uint64_t original) && override;
  void read_back(Bytes image) const override { read_cubin(image); }

 private:
  class Installation;
  struct LinkedTable {
    std::size_t kernel;
    const JumpTable* listed;
    std::set<std::uint32_t> old_targets;
  };

  struct Unedited {
    std::size_t kernel;
    const ir::Function* listed;
    std::uint32_t registers;
  };

  struct MarkedFunction {
    std::size_t kernel;
    const isa::Table* table;
    KernelMark mark;
  };

  void add_variable(const ir::Variable& variable) override;
  void write_reshaped(ir::Installed& image);
  void fit_new_calls(std::vector<std::string>& notes);
  void write_table(const LinkedTable& table);
  std::map<std::size_t, unsigned> find_shortages() const;

  EditableCubin cubin_;
  ir::Base base_;
  std::size_t old_kernels_ = cubin_.kernels.size();
  std::size_t old_sections_ = cubin_.elf.sections.size();
  bool has_parameters_last_;
  Calls old_calls_;
  std::set<std::size_t> removed_;
  std::optional<BankDigests> old_banks_;
  bool has_grown_ = false;
  const isa::Table* table_ = nullptr;  // of the functions
  FunctionRecords records_;
  std::vector<std::vector<std::uint64_t>> anchors_;
  std::map<std::size_t, CodeMap> moves_;
  std::map<std::size_t, std::uint64_t> new_functions_;  // where the first starts, in each kernel
  std::vector<LinkedTable> tables_;
  std::vector<Unedited> unedited_;
  std::vector<Growth> outgrown_;
  std::vector<MarkedFunction> marked_;
  std::optional<sass::Roles> roles_;  // the functions of one cubin have one table
};

/// Of a blank cubin for the functions. One that is only `to_be_read` gets empty stand-ins for what
/// they name of their module.
std::unique_ptr<Installer> blank_installer(std::span<ir::Function> kernels, bool to_be_read,
                                           Faults& faults);

}  // namespace unkern::nvidia
