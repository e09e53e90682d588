#include "tools/prototypes/zydis.h"

#include <dlfcn.h>

#include "support/fail.h"

namespace unkern::prototypes {
namespace {

template <typename Function>
void find_function(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(::dlsym(library, name));
  if (function == nullptr) fail(UNKERN_ZYDIS " has no ", name);
}

Zydis load_zydis() {
  void* library = ::dlopen(UNKERN_ZYDIS, RTLD_NOW);
  if (library == nullptr)
    fail("reading x86-64 code needs Zydis: ", ::dlerror());  // NOLINT(concurrency-mt-unsafe)
  Zydis zydis{};
  decltype(&ZydisDecoderInit) init = nullptr;
  find_function(library, "ZydisDecoderInit", init);
  find_function(library, "ZydisDecoderDecodeInstruction", zydis.decode_instruction);
  find_function(library, "ZydisDecoderDecodeOperands", zydis.decode_operands);
  find_function(library, "ZydisRegisterGetLargestEnclosing", zydis.largest_enclosing);
  init(&zydis.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return zydis;
}

}  // namespace

const Zydis& Zydis::get() {
  static const Zydis kZydis = load_zydis();
  return kZydis;
}

}  // namespace unkern::prototypes
