#include "ir/module.h"

#include "support/demangle.h"
#include "support/text.h"

namespace unkern {

const Image& Module::image() const { return impl_->image; }
Bytes Module::bytes() const { return impl_->unpacked.bytes; }
const std::string& Module::arch() const { return impl_->arch; }
std::span<const Kernel> Module::kernels() const { return impl_->kernels; }

std::string Kernel::id() const { return concat(image, ".", number); }
std::string Kernel::demangled() const { return demangle(name); }

}  // namespace unkern
