#include "cli/clrx_options.h"

#include "compat/clrx/gpus.h"
#include "support/fail.h"

namespace unkern::cli {

void ClrxOptions::declare(Arguments& arguments) {
  switches_ = {{"--all", &all_, "clrx style: the next six"},
               {"--metadata", &style_.metadata, "clrx style: metadata and headers"},
               {"--data", &style_.data, "clrx style: data"},
               {"--calNotes", &style_.cal_notes, "clrx style: Catalyst's CAL notes"},
               {"--setup", &style_.setup, "clrx style: OpenCL 2.0's setups and stubs"},
               {"--floats", &style_.lines.floats, "clrx style: literals as floats, in comments"},
               {"--hexcode", &style_.lines.hex_code, "clrx style: each instruction's words"},
               {"--config", &style_.config, "clrx style: metadata, notes and setups as directives"},
               {"--HSAConfig", &style_.hsa_config,
                "clrx style: with --config, OpenCL 2.0's setups as HSA headers"},
               {"--HSALayout", &style_.hsa_layout, "clrx style: OpenCL 2.0's code as one section"},
               {"--buggyFPLit", &style_.lines.buggy_float_literals,
                "clrx style: the float literals of CLRX 0.1.2"},
               {"--wave32", &style_.lines.wave32, "clrx style: gfx10 code is for wave32"},
               {"--no-code", &no_code_, "clrx style: leave out the instructions"},
               {"--no-codePos", &no_positions_, "clrx style: leave out their offsets"}};
  for (const auto& [name, is_on, help] : switches_) arguments.flag(name, *is_on, help);
  arguments.add("--gpuType", "GPU", provenance_.gpu,
                "The AMD GPU of a Gallium file, or of bare code");
  arguments.add("--driverVersion", "V", provenance_.driver_version,
                "clrx style: OpenCL 2.0's driver; 2482.3 is 248203");
  arguments.add("--llvmVersion", "V", provenance_.llvm_version,
                "clrx style: Gallium's LLVM; from 40000, kernels have HSA headers");
}

void ClrxOptions::apply(DisassembleOptions& options, bool is_raw) const {
  Format& format = options.format;
  std::vector<std::string>& archs = options.selection.archs;
  const bool is_clrx = format.style == Style::kClrx;
  for (const Switch& one : switches_) {
    if (*one.is_on && !is_clrx) fail(one.name, " needs --style clrx");
  }
  if (is_clrx && format.wave64) fail("the clrx style is wave64 unless it is given --wave32");
  format.clrx = style_;
  if (all_) format.clrx.all();
  format.clrx.code = !no_code_;
  format.clrx.lines.positions = !no_positions_;
  format.clrx.lines.hex_code |= format.hex;
  options.provenance = provenance_;

  // In the clrx style, --gpuType selects nothing, as a file that says its GPU overrules it.
  if (!provenance_.gpu.empty()) {
    const std::string_view processor = clrx::find_gpu(provenance_.gpu).processor.name;
    if (archs.empty() && (is_raw || !is_clrx)) archs.emplace_back(processor);
  } else if (is_clrx && is_raw) {
    if (archs.empty()) fail("bare code does not say its processor; give --gpuType or --arch");
    options.provenance.gpu = archs.front();
  }
}

}  // namespace unkern::cli
