#pragma once

#include <unkern/inventory.h>
#include <unkern/verify.h>

#include "driver/edit/editing.h"
#include "support/text.h"
#include "target/amdgpu/code_object/code_object.h"

namespace unkern::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline Buffer amd_fixture(std::string_view name) { return fixture("../amd/" + std::string(name)); }
inline Binary load_amd(std::string_view name) {
  return Binary::from_bytes(amd_fixture(name), std::string(name));
}

inline std::string listing_of(const Binary& binary, std::string name) {
  return text_of(binary, {.names = {std::move(name)}});
}
inline std::string module_of(const Binary& binary) { return text_of(binary, {}, {.module = true}); }

/// `lines` go before the first instruction.
inline std::string with_lines(std::string text, std::string_view lines) {
  std::size_t at = text.find("\n.origin ");
  at = std::min(text.find("\n    s_", at), text.find("\n    v_", at));
  return text.insert(at + 1, lines);
}

inline std::string nops(std::size_t count) {
  std::string lines;
  while (count-- > 0) lines += "    s_nop 7\n";
  return lines;
}

/// The descriptor of the kernel `scale` is edited where it lies.
inline Buffer with_descriptor(Buffer image, const std::function<void(Buffer&)>& change) {
  const amdgpu::CodeObject object{elf::Model(image)};
  const Bytes old =
      std::ranges::find(object.functions, "scale", &amdgpu::FunctionSymbol::name)->descriptor;
  Buffer descriptor(old.begin(), old.end());
  change(descriptor);
  std::ranges::copy(descriptor, image.begin() + (old.data() - image.data()));
  return image;
}

inline Kernel kernel_named(const Module& module, std::string_view name) {
  return *std::ranges::find(module.kernels(), name, &Kernel::name);
}

inline constexpr const char* kCodeObjects[] = {
    "gfx803.co",  "gfx90a.co", "preload.co", "wave64.co",     "gfx1100.co",  "gfx1201.co",
    "gfx1250.co", "dwarf4.co", "dwarf5.co",  "relocatable.o", "stripped.co", "odd.co",
    "odd.o",      "v2.co",     "v3.co",      "gfx600.co"};

}  // namespace unkern::test
