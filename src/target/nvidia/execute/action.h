// What an instruction does, with its operands decoded: a small closure over a warp.

#pragma once

#include <concepts>
#include <cstddef>
#include <new>
#include <type_traits>

#include "target/nvidia/execute/operands.h"

namespace unkern::execute {

class Warp;

class Action {
 public:
  Action() = default;

  /// `body` takes the warp and the lanes that execute, of which there is at least one. It is
  /// compiled as it stands, for what has no use for vectors.
  template <typename Body>
  static Action scalar(const Body& body) {
    return {&run<Body>, body};
  }

  /// The same, compiled a second time for the CPU's wider vectors.
  template <std::invocable<Warp&, Mask> Body>
  Action(const Body& body) : Action(best<Body>(), body) {}  // NOLINT(google-explicit-constructor)

  void operator()(Warp& warp, Mask mask) const { run_(captures_, warp, mask); }

 private:
  using Run = void (*)(const std::byte*, Warp&, Mask);

  template <typename Body>
  Action(Run how, const Body& body) : run_(how) {
    static_assert(sizeof(Body) <= sizeof(captures_) && std::is_trivially_copyable_v<Body>,
                  "capture by value, and what is large through Decoder::keep");
    new (captures_) Body(body);
  }

  template <typename Body>
  static void run(const std::byte* captures, Warp& warp, Mask mask) {
    (*std::launder(reinterpret_cast<const Body*>(captures)))(warp, mask);
  }

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
  template <typename Body>
  [[gnu::target("avx2,fma,bmi2,popcnt"), gnu::flatten]] static void run_with_avx2(
      const std::byte* __restrict captures, Warp& warp, Mask mask) {
    (*std::launder(reinterpret_cast<const Body*>(captures)))(warp, mask);
  }

  template <typename Body>
  static Run best() {
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                          __builtin_cpu_supports("bmi2");
    return has_avx2 ? &run_with_avx2<Body> : &run<Body>;
  }
#else
  template <typename Body>
  static Run best() {
    return &run<Body>;
  }
#endif

  Run run_ = nullptr;
  alignas(8) std::byte captures_[112];
};

/// An instruction, ready to execute.
struct alignas(64) Operation {
  Predicate guard;
  Action action;
};

}  // namespace unkern::execute
