#include <set>

#include "compat/clrx/hsa_style.h"

namespace unkern::clrx {
namespace {

std::string name_or_number(std::span<const std::string_view> names, std::uint32_t number) {
  return number < names.size() ? std::string(names[number]) : concat(number);
}

void write_arguments(const Gallium::Kernel& kernel, Writer& out) {
  constexpr std::string_view kTypes[] = {"scalar",     "constant",   "global",
                                         "local",      "image2d_rd", "image2d_wr",
                                         "image3d_rd", "image3d_wr", "sampler"};
  constexpr std::string_view kSemantics[] = {"general", "griddim", "gridoffset", "imgsize",
                                             "imgformat"};
  out.line("    .args");
  for (const Gallium::Argument& argument : kernel.arguments) {
    out.setting("arg", name_or_number(kTypes, argument.type), ", ", argument.size, ", ",
                argument.target_size, ", ", argument.target_alignment,
                argument.is_sign_extended != 0 ? ", sext, " : ", zext, ",
                name_or_number(kSemantics, argument.semantic));
  }
}

// The entries are known by their order.
void write_config(const Gallium& container, const Gallium::Kernel& kernel, Writer& out) {
  const auto value = [&](std::size_t i) {
    return i < kernel.program_info.size() ? kernel.program_info[i].value : 0;
  };
  const Resources resources{value(0), value(1), out};
  out.line("    .config");
  resources.write_registers(out.gpu.processor.major < 10 ? 4 : 8);
  resources.write_modes();
  resources.write_rest();
  // From KiB a wave to bytes a lane.
  out.setting_unless_zero("scratchbuffer", (value(2) >> 12) * 16);
  resources.write_words();
  if (container.has_spill_counts) {
    out.setting("spilledsgprs", static_cast<std::int32_t>(value(3)));
    out.setting("spilledvgprs", static_cast<std::int32_t>(value(4)));
  }
  if (container.has_hsa_headers)
    write_header(slice(container.code, kernel.offset, kHeaderSize, "header"), out, "hsa_");
}

void write_program_info(const Gallium::Kernel& kernel, Writer& out) {
  out.line("    .proginfo");
  for (const auto& [address, value] : kernel.program_info)
    out.setting("entry", Digits{address, 8}, ", ", Digits{value, 8});
}

void write_plain_code(const Gallium& container, Writer& out) {
  out.line(".text");
  CodePrinter& printer = out.begin_code();
  for (const Gallium::Kernel& kernel : container.kernels)
    printer.add(Label{kernel.offset, std::string(kernel.name)});
  for (const Relocation& relocation : container.relocations) printer.add(relocation);
  printer.print_whole(container.code);
}

// A kernel reaches to the next.
void write_code_with_headers(const Gallium& container, Writer& out) {
  std::set<std::uint64_t> starts = {container.code.size()};
  for (const Gallium::Kernel& kernel : container.kernels) starts.insert(kernel.offset);
  SharedCode section{.code = container.code, .relocations = container.relocations};
  for (const Gallium::Kernel& kernel : container.kernels) {
    const auto next = starts.upper_bound(kernel.offset);
    section.regions.push_back({.name = kernel.name,
                               .offset = kernel.offset,
                               .size = next == starts.end() ? 0 : *next - kernel.offset});
  }
  write_shared_code(std::move(section), out);
}

}  // namespace

void write(const Gallium& container, Writer& out) {
  out.line(container.is_64_bit ? ".64bit" : ".32bit");
  if (out.options.data) out.block(".rodata", container.global_data, Depth::kSection);
  if (container.is_from_mesa_17) out.line(".driver_version 170000");
  if (container.has_hsa_headers || container.has_spill_counts)
    out.line(".llvm_version ", container.has_hsa_headers ? 40000 : 30900);
  if (!container.relocations.empty()) out.line(".scratchsym .scratchaddr");
  for (const Gallium::Kernel& kernel : container.kernels) {
    out.line(".kernel ", printable(kernel.name));
    if (!out.options.metadata && !out.options.config) continue;
    write_arguments(kernel, out);
    out.options.config ? write_config(container, kernel, out) : write_program_info(kernel, out);
    out.flush_if_large();
  }
  if (!out.options.code || container.code.empty()) return;
  container.has_hsa_headers ? write_code_with_headers(container, out)
                            : write_plain_code(container, out);
}

}  // namespace unkern::clrx
