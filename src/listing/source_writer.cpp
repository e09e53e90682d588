#include "listing/source_writer.h"

#include "listing/module_writer.h"

namespace unkern::listing {
namespace {

bool is_amd(const Module& module) { return module.image().kind == ImageKind::kAmdgpu; }

}  // namespace

// An image with no table is passed over whole, so that is found out first.
void SourceWriter::begin(const Module& module, KernelStyle style, TextBuffer& out) {
  is_amd(module) ? void(amd_.of(module, gcn::Wave::k32)) : void(nvidia_.of(module));
  base::put(out, ".target ", module.arch(), "\n");
  if (!style.in_module) return;
  is_amd(module) ? write_amd_skeleton(module, out) : write_skeleton(module, out);
}

Tally SourceWriter::write(const Module& module, const Kernel& kernel, KernelStyle style,
                          TextBuffer& out) {
  if (is_amd(module)) return write_function(module, kernel, style, amd_, out);
  sass::Printer& printer = nvidia_.of(module);
  return {printer.generation().layout.for_code(kernel.code).index(kernel.code.size()),
          write_kernel(module, kernel, style, printer, out)};
}

}  // namespace unkern::listing
