// The clrx style for the images of a Binary; the folder clrx prints each.

#include <set>

#include "compat/clrx/writer.h"
#include "compat/vendor_styles.h"
#include "input/impl.h"
#include "support/fail.h"
#include "target/amdgpu/code_object/target_id.h"
#include "target/amdgpu/module.h"

namespace unkern::compat {
namespace {

// Where all kernels share a section of code, it is printed whole.
void keep_selected(const input::Piece& piece, const clrx::Options& options,
                   clrx::Container& container) {
  if (piece.module == nullptr || piece.selected.size() == piece.module->kernels().size()) return;
  std::set<const char*> names;
  for (const Kernel* kernel : piece.selected) names.insert(kernel->name.data());
  const auto is_unwanted = [&](const auto& kernel) { return !names.contains(kernel.name.data()); };
  if (auto* catalyst = std::get_if<clrx::Catalyst>(&container))
    std::erase_if(catalyst->kernels, is_unwanted);
  if (auto* opencl2 = std::get_if<clrx::OpenCl2>(&container);
      opencl2 != nullptr && !options.hsa_layout)
    std::erase_if(opencl2->kernels, is_unwanted);
}

}  // namespace

// The text goes straight to the sink, as an image may be large and is printed in one go.
Problems print_clrx(const Binary& binary, const DisassembleOptions& options, const TextSink& sink) {
  const std::vector<container::Storage>& storage = binary.impl().contents.storage;
  std::vector<std::string> warnings;
  const auto print = [&](const input::Piece& piece) {
    const Image& image = piece.image;
    clrx::Provenance provenance = options.provenance;
    if (provenance.gpu.empty() && image.kind == ImageKind::kGallium) {
      const std::vector<std::string>& archs = options.selection.archs;
      provenance.gpu = archs.size() == 1                        ? archs[0]
                       : image.arch != amdgpu::kUnsaidProcessor ? image.arch
                                                                : "";
    }
    clrx::Container container = clrx::read(
        piece.module != nullptr ? piece.module->bytes() : storage[image.index].payload, provenance);
    auto* gallium = std::get_if<clrx::Gallium>(&container);
    if (gallium != nullptr && provenance.llvm_version == 0 &&
        std::exchange(gallium->has_hsa_headers, false)) {
      warnings.push_back(input::place_of(binary, piece.image) +
                         ": its kernels seem to start with HSA headers, which are printed as code; "
                         "give --llvmVersion=40000");
    }
    keep_selected(piece, options.format.clrx, container);
    clrx::print(container, options.format.clrx, options.table, sink);
  };
  const auto emit = [&](const input::Piece& piece, std::string_view /*text*/) {
    within([&] { return input::place_of(binary, piece.image); }, [&] { print(piece); });
  };
  // The style reads an image in its own way, so it is opened only to be unpacked or selected from.
  const auto access = [&](const Image& image) {
    if (!is_amd(image.kind)) return input::Access::kSkip;
    return storage[image.index].is_bare() ? input::Access::kHeader : input::Access::kWhole;
  };
  const auto check = input::stateless([](const input::Piece& piece, TextBuffer& /*out*/) {
    if (piece.module != nullptr && amdgpu::find_object(*piece.module) == nullptr)
      throw Unsupported("it is LLVM bitcode that is yet to be compiled");
    const gcn::Processor* processor = gcn::find_processor(piece.image.arch);
    if (processor != nullptr && (processor->major > 10 || processor->agprs != gcn::Agprs::kNone))
      throw Unsupported("the clrx style is for gfx6 to gfx10, without the matrix processors");
  });
  Problems problems = input::walk(binary, options, {access, check, emit});
  std::ranges::move(warnings, std::back_inserter(problems.warnings));
  return problems;
}

}  // namespace unkern::compat
