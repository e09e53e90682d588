// What must be done with an image before its target is known.

#pragma once

#include "ir/module.h"
#include "ir/target.h"

namespace unkern::target {

/// Of an image of machine code.
const ir::Vendor& vendor_of(ImageKind kind);
/// What a file of that kind is called.
std::string_view extension_of(ImageKind kind);
/// Whether an ELF file of that machine is a vendor's image.
bool is_gpu(unsigned machine);

// These throw Error.

/// For an image that no fatbin or bundle names the architecture of.
std::string arch_in(ImageKind kind, Bytes image);
/// `processor` is for an image that need not say its own.
std::shared_ptr<Module::Impl> open_module(const Binary& binary, const Image& image,
                                          container::Unpacked bytes, std::string_view processor);
/// `arch` is that of the listing's functions, if it has any.
std::unique_ptr<ir::Installer> fill_skeleton(ir::Skeleton& skeleton, std::string_view arch);

/// Whether it has sections from which a driver could make its code again.
bool has_companions(const Module& module);

struct BuiltImage {
  std::string arch;
  Buffer bytes;
};

/// One file that holds them in their order.
Buffer gather(std::vector<BuiltImage> images);

}  // namespace unkern::target
