// Control codes, from Maxwell on, as passes see them.

#pragma once

#include "ir/target.h"
#include "target/nvidia/sass/control.h"

namespace unkern::nvidia {

class ControlCodes : public ir::ControlCodes {
 public:
  explicit ControlCodes(bool is_wide) : is_wide_(is_wide) {}

  bool apply_to(const ir::Instruction& instruction) const override;
  std::optional<ControlCode> read(const ir::Instruction& instruction) const override;
  std::string prefix_for(const ControlCode& code) const override;
  bool must_yield(unsigned stall) const override {
    return is_wide_ && sass::Control::must_yield(stall);
  }

 private:
  bool is_wide_;
};

}  // namespace unkern::nvidia
