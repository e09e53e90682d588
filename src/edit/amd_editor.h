// Putting functions from listings into a code object, by the same three ways as editor.h.
#pragma once

#include "edit/editor.h"
#include "target/amdgpu/code_object/launch.h"
#include "target/amdgpu/code_object/relink.h"

namespace unkern::edit {

class AmdEditor {
 public:
  AmdEditor(amdgpu::CodeObject object, Ground ground)
      : object_(std::move(object)), ground_(ground) {}

  /// The draft, `notes` and `faults` must outlive the editor.
  /// Returns whether its code was edited.
  bool install(std::size_t index, const listing::KernelDraft& draft, std::vector<Fault>& notes,
               Faults& faults);

  /// The image has no bytes if a fault was added. Throws Error.
  Editor::Image finish(std::uint64_t original) &&;

 private:
  struct Installed {
    const listing::KernelDraft* draft;
    std::vector<Fault>* notes;
    Faults* faults;
    bool is_edited = false;
    bool has_new_launch = false;  // its descriptor or its metadata was edited
  };

  gcn::Decoder decoder(gcn::Wave wave) const { return {*table_.value().gcn(), wave}; }
  bool is_edited(std::size_t index, const listing::KernelDraft& draft) const;
  amdgpu::CodeMap map_code(const amdgpu::FunctionSymbol& function,
                           const listing::KernelDraft& draft) const;
  void take_launch(std::size_t index, const listing::KernelDraft& draft);
  amdgpu::Launch& launch_of(std::size_t index);
  void raise_registers(std::size_t index, const Installed& installed);
  void write_launches();
  void write_metadata();

  amdgpu::CodeObject object_;
  Ground ground_;
  std::optional<Table> table_;
  std::map<std::size_t, Installed> installed_;
  std::map<std::size_t, amdgpu::NewCode> codes_;
  std::map<std::size_t, amdgpu::Launch> launches_;
  std::map<std::size_t, bool> makes_calls_;
};

/// A draft's code, with its distances as they are where that function lies now. Those that cannot
/// be worked out stay zero.
Buffer link_in_place(const amdgpu::CodeObject& object, std::size_t index,
                     const listing::KernelDraft& draft);

/// What the kernels of a listing with no module are put into.
amdgpu::CodeObject blank_for_functions(std::span<const listing::KernelDraft> kernels,
                                       Faults& faults);

}  // namespace unkern::edit
