// A listing as a Binary, so that every style can print it. A listing of kernels may name parts of
// a module that it lacks; its image gets empty stand-ins for those, and is fit only to be read.

#include <unkern/assemble.h>

#include <set>

#include "compat/shown_code.h"
#include "driver/edit/assemble.h"
#include "driver/edit/source_file.h"
#include "driver/listing/parser.h"
#include "input/impl.h"
#include "support/fail.h"
#include "target/images.h"

namespace unkern {
namespace {

Buffer image_of(const Source& source, std::span<ir::Function> kernels) {
  Faults faults;
  std::vector<Fault> notes;
  const auto installer = kernels[0].target->blank_image(kernels, /*to_be_read=*/true, faults);
  for (const ir::Function& kernel : kernels) installer->declare(kernel, faults);
  source.report(std::move(faults.list));
  for (std::size_t i = 0; i < kernels.size(); ++i) installer->install(i, kernels[i], notes, faults);
  Buffer image = faults.list.empty() ? std::move(*installer).finish(0).bytes : Buffer();
  source.report(std::move(faults.list));
  return image;
}

// How many of the kernels can share an image with the first.
std::size_t count_fellows(std::span<const ir::Function> kernels) {
  std::set<std::optional<std::string>> names;
  for (const ir::Function& kernel : kernels) {
    if (kernel.arch != kernels[0].arch || names.size() == kernel.target->vendor.most_kernels ||
        !names.insert(kernel.name).second)
      break;
  }
  return names.size();
}

Buffer images_of(const Source& source, std::span<ir::Function> kernels,
                 std::vector<std::size_t>& firsts) {
  std::vector<target::BuiltImage> images;
  while (!kernels.empty()) {
    const std::span fellows = kernels.first(count_fellows(kernels));
    kernels = kernels.subspan(fellows.size());
    firsts.push_back(firsts.back() + fellows.size());
    images.push_back({fellows[0].arch, image_of(source, fellows)});
  }
  return target::gather(std::move(images));
}

}  // namespace

Binary load_listing(std::string_view text, const AssembleOptions& options, Purpose purpose) {
  const bool is_shown = text.find("/* 0x") != std::string_view::npos && !listing::is_source(text);
  const auto shown = is_shown ? compat::read_shown_code(text, options.name, options.default_arch)
                              : std::vector<compat::ShownKernel>();
  const std::string words = compat::shown_code_as_source(shown);
  const listing::Text input(shown.empty() ? text : words, options);
  listing::Listing parsed = listing::Parser().parse(input, options);
  Binary::Impl::Listing kept{
      std::string(shown.empty() ? text : words), options, !shown.empty(), {0}};
  if (parsed.file) {
    constexpr auto kProduct = ir::SourceFile::Product::kImageToBeRead;
    Binary binary = Binary::from_bytes(edit::link_source_file(input.source, parsed, kProduct).bytes,
                                       options.name);
    binary.impl().listing = std::move(kept);
    return binary;
  }
  for (ir::Function& kernel : parsed.kernels) {
    if (parsed.skeleton) break;
    kernel.name = kernel.name.value_or("kernel");
    const std::size_t named = kernel.relocations.size() + kernel.unresolved.size();
    if (purpose == Purpose::kAnalysis) kernel.target->detach(kernel);
    if (kernel.relocations.size() + kernel.unresolved.size() != named)
      kept.detached.insert(*kernel.name);
  }
  const bool is_one_image = parsed.skeleton || parsed.kernels.empty();
  Binary binary =
      Binary::from_bytes(is_one_image ? edit::build_image(input.source, parsed).bytes
                                      : images_of(input.source, parsed.kernels, kept.first_kernels),
                         options.name);
  binary.impl().lacks_module = !parsed.skeleton;
  binary.impl().listing = std::move(kept);
  return binary;
}

}  // namespace unkern
