// What a Module hides from the library's users. Each target derives its own, with the image's
// parts.

#pragma once

#include <unkern/binary.h>

#include "object/container/compression.h"

namespace unkern {

struct Module::Impl {
  Impl(Binary in, const Image& of, container::Unpacked bytes)
      : binary(std::move(in)), image(of), unpacked(std::move(bytes)), arch(of.arch) {}
  Impl(Impl&&) = default;
  virtual ~Impl() = default;

  /// For bytes that stand in for an image of the binary.
  static Module handle_of(std::shared_ptr<const Impl> impl) { return Module(std::move(impl)); }

  Binary binary;
  const Image& image;
  container::Unpacked unpacked;
  std::string arch;
  std::vector<Kernel> kernels;
};

}  // namespace unkern
