// Putting functions from listings into a code object.

#pragma once

#include "ir/installer.h"
#include "target/amdgpu/code_object/blank.h"
#include "target/amdgpu/code_object/call_graph.h"
#include "target/amdgpu/code_object/launch.h"
#include "target/amdgpu/code_object/relink.h"
#include "target/amdgpu/install/edit.h"

namespace unkern::amdgpu {

class Installer : public ir::Installer {
 public:
  Installer(CodeObject object, ir::Base base) : object_(std::move(object)), base_(base) {}

  std::vector<std::string_view> names() const override;
  std::string arch() const override { return object_.target.processor_name; }
  std::size_t add_function(const ir::Function& listed) override;
  void remove_function(std::size_t index) override;
  bool install(std::size_t index, const ir::Function& listed, std::vector<Fault>& notes,
               Faults& faults) override;
  ir::Installed finish(std::uint64_t original) && override;
  void read_back(Bytes image) const override { CodeObject{elf::Model(image)}; }

 protected:
  void add_variable(const ir::Variable& variable) override;

 private:
  struct Entry {
    const ir::Function* listed;
    std::vector<Fault>* notes;
    Faults* faults;
    bool is_edited = false;
    bool has_new_launch = false;  // its descriptor or its metadata was edited
  };

  gcn::Decoder decoder(gcn::Wave wave) const { return {*table_.value().gcn(), wave}; }
  ir::Base base_of(std::size_t index) const;
  void check_growth(const char* at, bool is_of_functions) const;
  void claim_name(const char* at, const std::string& name);
  void make_additions();
  bool is_edited(std::size_t index, const ir::Function& listed) const;
  CodeMap map_code(const FunctionSymbol& function, const ir::Function& listed) const;
  Edit edit_of(std::size_t index, const ir::Function& listed) const;
  void take_launch(std::size_t index, const ir::Function& listed, std::vector<Fault>& notes);
  Launch& launch_of(std::size_t index);
  void raise_registers(std::size_t index, const Entry& installed, CallGraph& before,
                       CallGraph& now);
  void write_launches();
  void write_metadata();

  CodeObject object_;
  ir::Base base_;
  std::optional<Table> table_;
  std::map<std::size_t, Entry> installed_;
  std::map<std::size_t, NewCode> codes_;
  std::map<std::size_t, Launch> launches_;
  std::vector<BlankVariable> new_variables_;  // these two until the first install()
  std::vector<BlankFunction> new_functions_;
  std::set<std::string> new_names_;
};

BlankVariable blank_variable(const ir::Variable& variable);
/// What a listed function needs in a code object besides its code. Throws Fault.
BlankFunction blank_function(const TargetId& target, const ir::Function& listed);

/// A function's code, with its distances as they are where that function lies now. Those that
/// cannot be worked out stay zero.
Buffer link_in_place(const CodeObject& object, std::size_t index, const ir::Function& listed);

/// What the kernels of a listing with no module are put into.
CodeObject blank_for_functions(std::span<const ir::Function> kernels, Faults& faults);

}  // namespace unkern::amdgpu
