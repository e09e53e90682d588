#include "listing/source_writer.h"

#include "listing/module_writer.h"
#include "listing/older_listing.h"

namespace unkern::listing {
namespace {

bool is_raw(const Module& module, const KernelStyle& style) {
  return style.in_module && module.arch() == amdgpu::kUnsaidProcessor;
}

}  // namespace

// An image with no table is passed over whole, so that is found out first.
void SourceWriter::begin(const Module& module, const KernelStyle& style, TextBuffer& out) {
  const ImageKind kind = module.image().kind;
  if (!is_raw(module, style))
    is_amd(kind) ? void(amd_.of(module, gcn::Wave::k32)) : void(nvidia_.of(module));
  put(out, ".target ", module.arch(), "\n");
  if (!style.in_module) return;
  if (is_older_container(kind)) return write_legacy_skeleton(module, out);
  is_amd(kind) ? write_amd_skeleton(module, out) : write_skeleton(module, out);
}

Tally SourceWriter::write(const Module& module, const Kernel& kernel, const KernelStyle& style,
                          TextBuffer& out) {
  if (is_raw(module, style)) return write_raw_function(kernel, out);
  if (is_amd(module.image().kind)) return write_function(module, kernel, style, amd_, out);
  sass::Printer& printer = nvidia_.of(module);
  return {printer.generation().layout.for_code(kernel.code).index(kernel.code.size()),
          write_kernel(module, kernel, style, printer, out)};
}

}  // namespace unkern::listing
