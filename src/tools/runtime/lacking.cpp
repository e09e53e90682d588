// The documented functions that are not implemented. They are defined, so that a program that
// merely mentions one still starts, and each fails by name when it is called.
#include "tools/runtime/calls.h"

namespace unkern::runtime {
namespace {

Status lack(const char* name) {
  return call(name, [] { refuse(Status::kNotSupported, "unkern does not implement this call"); });
}

}  // namespace

#define X(name)                                           \
  CUDA_EXPORT Status name() { return lack(#name); }       \
  CUDA_EXPORT [[gnu::alias(#name)]] Status name##_ptsz(); \
  CUDA_EXPORT [[gnu::alias(#name)]] Status name##_ptds();
#include "tools/runtime/lacking.inc"
#undef X

}  // namespace unkern::runtime
