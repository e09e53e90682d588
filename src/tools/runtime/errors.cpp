// The latest error, and the names and meanings of statuses.
#include "tools/runtime/gpu.h"

namespace unkern::runtime {
namespace {

struct Wording {
  int status;
  const char* runtime_name;
  const char* driver_name;  // null if the driver has no such status
  const char* meaning;
};

// Those that the stand-in gives, and some that libraries make themselves.
constexpr Wording kWordings[] = {
    {0, "cudaSuccess", "CUDA_SUCCESS", "no error"},
    {1, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {2, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {3, "cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {9, "cudaErrorInvalidConfiguration", nullptr, "invalid configuration argument"},
    {12, "cudaErrorInvalidPitchValue", nullptr, "invalid pitch argument"},
    {13, "cudaErrorInvalidSymbol", nullptr, "invalid device symbol"},
    {21, "cudaErrorInvalidMemcpyDirection", nullptr, "invalid copy direction"},
    {52, "cudaErrorMissingConfiguration", nullptr, "the launch has no configuration"},
    {98, "cudaErrorInvalidDeviceFunction", nullptr, "invalid device function"},
    {100, "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {101, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {200, "cudaErrorInvalidKernelImage", "CUDA_ERROR_INVALID_IMAGE", "invalid kernel image"},
    {201, "cudaErrorDeviceUninitialized", "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {209, "cudaErrorNoKernelImageForDevice", "CUDA_ERROR_NO_BINARY_FOR_GPU",
     "no kernel image is available for the device"},
    {215, "cudaErrorUnsupportedLimit", "CUDA_ERROR_UNSUPPORTED_LIMIT", "unsupported limit"},
    {301, "cudaErrorFileNotFound", "CUDA_ERROR_FILE_NOT_FOUND", "file not found"},
    {400, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {500, "cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {600, "cudaErrorNotReady", "CUDA_ERROR_NOT_READY", "device not ready"},
    {700, "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access"},
    {701, "cudaErrorLaunchOutOfResources", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
     "too many resources requested for launch"},
    {702, "cudaErrorLaunchTimeout", "CUDA_ERROR_LAUNCH_TIMEOUT", "the kernel would never end"},
    {710, "cudaErrorAssert", "CUDA_ERROR_ASSERT", "device-side assert triggered"},
    {712, "cudaErrorHostMemoryAlreadyRegistered", "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
     "the memory is registered already"},
    {713, "cudaErrorHostMemoryNotRegistered", "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
     "the memory is not registered"},
    {715, "cudaErrorIllegalInstruction", "CUDA_ERROR_ILLEGAL_INSTRUCTION",
     "an illegal instruction"},
    {716, "cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {719, "cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {720, "cudaErrorCooperativeLaunchTooLarge", "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
     "too many blocks in cooperative launch"},
    {801, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {912, "cudaErrorInvalidClusterSize", "CUDA_ERROR_INVALID_CLUSTER_SIZE", "invalid cluster size"},
    {999, "cudaErrorUnknown", "CUDA_ERROR_UNKNOWN", "unknown error"},
};

const Wording& wording_of(int status) {
  static constexpr Wording kOther{0, "unrecognized error code", nullptr, "unrecognized error code"};
  const auto* found = std::ranges::find(kWordings, status, &Wording::status);
  return found == std::end(kWordings) ? kOther : *found;
}

void give_driver_text(int status, const char* Wording::*member, const char** text) {
  const Wording& wording = wording_of(status);
  deref(text) = wording.driver_name == nullptr ? nullptr : wording.*member;
  require(*text != nullptr);
}

}  // namespace

// A kernel's fault stays the answer, however often it is asked for.
CUDA_EXPORT Status cudaPeekAtLastError() {
  const std::scoped_lock lock(call_mutex());
  return last_error() == Status::kSuccess ? gpu().fault() : last_error();
}

CUDA_EXPORT Status cudaGetLastError() {
  const std::scoped_lock lock(call_mutex());
  const Status status = std::exchange(last_error(), Status::kSuccess);
  return status == Status::kSuccess ? gpu().fault() : status;
}

CUDA_EXPORT const char* cudaGetErrorName(int status) { return wording_of(status).runtime_name; }
CUDA_EXPORT const char* cudaGetErrorString(int status) { return wording_of(status).meaning; }

CUDA_CALL(cuGetErrorName, (int status, const char** text),
          give_driver_text(status, &Wording::driver_name, text));
CUDA_CALL(cuGetErrorString, (int status, const char** text),
          give_driver_text(status, &Wording::meaning, text));

}  // namespace unkern::runtime
