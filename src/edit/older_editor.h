// Putting functions from listings into one of AMD's legacy containers. Their code is edited as a
// code object; then the container takes it back, and its own counts of registers rise.
#pragma once

#include "edit/amd_editor.h"
#include "input/older.h"

namespace unkern::edit {

class LegacyEditor {
 public:
  LegacyEditor(input::LegacyImage image, Ground ground);

  /// As AmdEditor's.
  bool install(std::size_t index, const listing::KernelDraft& draft, std::vector<Fault>& notes,
               Faults& faults);
  Editor::Image finish(std::uint64_t original) &&;

 private:
  struct Edited {
    const listing::KernelDraft* draft;
    std::vector<Fault>* notes;
    amdgpu::Needs needs;
  };

  void install_raw(std::size_t index, const listing::KernelDraft& draft);
  void raise_registers(Buffer& bytes) const;

  Bytes bytes_;
  amdgpu::TargetId target_;
  Ground ground_;
  std::vector<amdgpu::FunctionSymbol> functions_;
  AmdEditor code_;
  std::map<std::size_t, Edited> edited_;
  std::vector<container::Substitute> raw_;
};

}  // namespace unkern::edit
