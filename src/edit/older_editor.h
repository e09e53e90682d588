// Putting functions from listings into one of AMD's older containers. Their code is edited as a
// code object; then the container takes it back, and its own counts of registers rise.
#pragma once

#include "edit/amd_editor.h"
#include "model/older.h"

namespace unkern::edit {

class OlderEditor {
 public:
  OlderEditor(model::OlderImage image, Ground ground);

  /// As AmdEditor's.
  bool install(std::size_t index, const listing::KernelDraft& draft,
               std::vector<base::Fault>& notes, base::Faults& faults);
  Editor::Image finish(std::uint64_t original) &&;

 private:
  struct Edited {
    const listing::KernelDraft* draft;
    std::vector<base::Fault>* notes;
    amd::Needs needs;
  };

  void install_raw(std::size_t index, const listing::KernelDraft& draft);
  void raise_registers(Buffer& bytes) const;

  Bytes bytes_;
  amd::Target target_;
  Ground ground_;
  std::vector<amd::Function> functions_;
  AmdEditor code_;
  std::map<std::size_t, Edited> edited_;
  std::vector<container::Substitute> raw_;
};

}  // namespace unkern::edit
