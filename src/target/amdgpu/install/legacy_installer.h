// Putting functions from listings into one of AMD's legacy containers. Their code is edited as a
// code object; then the container takes it back, and its own counts of registers rise.
#pragma once

#include "target/amdgpu/install/installer.h"
#include "target/amdgpu/legacy_image.h"

namespace unkern::amdgpu {

class LegacyInstaller : public ir::Installer {
 public:
  LegacyInstaller(LegacyImage image, ir::Base base);

  std::vector<std::string_view> names() const override { return code_.names(); }
  std::string arch() const override { return code_.arch(); }
  bool install(std::size_t index, const ir::Function& listed, std::vector<Fault>& notes,
               Faults& faults) override;
  ir::Installed finish(std::uint64_t original) && override;
  void read_back(Bytes image) const override { open_legacy(image, ""); }

 private:
  struct Edited {
    const ir::Function* listed;
    std::vector<Fault>* notes;
    Needs needs;
  };

  void install_raw(std::size_t index, const ir::Function& listed);
  void raise_registers(Buffer& bytes) const;

  Bytes bytes_;
  TargetId target_;
  ir::Base base_;
  std::vector<FunctionSymbol> functions_;
  amdgpu::Installer code_;
  std::map<std::size_t, Edited> edited_;
  std::vector<container::Substitute> raw_;
};

}  // namespace unkern::amdgpu
