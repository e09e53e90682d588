// This folder is a shared library that stands in for CUDA's runtime and its driver, on a Device.
// `unkern run` preloads it under the driver's name, and redirect.cpp leads statically linked
// runtimes to it.
//
// All work is done by the time that its call returns, and calls take turns. That is one of the
// orders that streams allow, so streams and events have little left to do.
//
// This header is how a function of either interface is defined.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "support/text.h"
#include "tools/runtime/abi.h"

namespace unkern::runtime {

/// Ends a call with a status. The reason is printed, if there is one.
struct Refusal {
  Status status;
  std::string reason;
};

template <typename... Pieces>
[[noreturn]] void refuse(Status status, const Pieces&... reason) {
  throw Refusal{status, concat(reason...)};
}

inline void require(bool condition, Status otherwise = Status::kInvalidValue) {
  if (!condition) refuse(otherwise);
}

/// What an argument points to.
template <typename T>
T& deref(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// For a result that the caller need not ask for.
template <typename T>
void store_if_wanted(T* pointer, const std::type_identity_t<T>& value) {
  if (pointer != nullptr) *pointer = value;
}

/// Writes "unkern: error: MESSAGE" to standard error.
void complain(std::string_view message);

std::recursive_mutex& call_mutex();

/// Runs the body of a call in its turn, and makes a status of what it throws.
Status call(std::string_view name, const std::function<void()>& body) noexcept;

/// The latest failure of a runtime call on this thread.
Status& last_error();

/// The one T. It is never destroyed, since programs call CUDA from their own last destructors.
template <typename T>
T& the() {
  static T* const kInstance = new T;
  return *kInstance;
}

/// Objects that the program knows by their addresses.
template <typename T>
class Handles {
 public:
  template <typename... Arguments>
  T* add(Arguments&&... arguments) {
    auto object = std::make_unique<T>(std::forward<Arguments>(arguments)...);
    T* handle = object.get();
    objects_.emplace(handle, std::move(object));
    return handle;
  }
  bool has(Handle handle) const { return objects_.contains(handle); }
  T& operator[](Handle handle) const {
    require(has(handle), Status::kInvalidHandle);
    return *objects_.at(handle);
  }
  void remove(Handle handle) { require(objects_.erase(handle) != 0, Status::kInvalidHandle); }

  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  std::map<Handle, std::unique_ptr<T>> objects_;
};

}  // namespace unkern::runtime

#define CUDA_EXPORT extern "C" [[gnu::visibility("default")]]

// NOLINTBEGIN(bugprone-macro-parentheses)

/// Defines a function that returns a status, from its name, its parameters and its statements.
/// It also gets the names by which programs with a default stream for each thread call it.
/// Trailing parameters that make no difference may be left out.
#define CUDA_CALL(name, parameters, ...)                           \
  CUDA_EXPORT Status name parameters {                             \
    return call(#name, [&] { __VA_ARGS__; });                      \
  }                                                                \
  CUDA_EXPORT [[gnu::alias(#name)]] Status name##_ptsz parameters; \
  CUDA_EXPORT [[gnu::alias(#name)]] Status name##_ptds parameters

/// Defines two that differ only in name, as the runtime's and the driver's often do.
#define CUDA_TWINS(first, second, parameters, ...) \
  CUDA_CALL(first, parameters, __VA_ARGS__);       \
  CUDA_CALL(second, parameters, __VA_ARGS__)

// NOLINTEND(bugprone-macro-parentheses)
