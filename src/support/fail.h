// Throwing unkern::Error, and adding to it where it happened.
#pragma once

#include <cerrno>
#include <system_error>

#include <unkern/error.h>

#include "support/text.h"

namespace unkern {

/// For a sound image that cannot be handled. That is a warning if other images were handled, and
/// an error otherwise.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// Throws an Error made of these pieces; see put().
template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Pieces&... pieces) {
  throw Error(concat(pieces...));
}

/// Throws "PATH: cannot VERB: " and what errno says.
[[noreturn]] inline void fail_errno(std::string_view path, std::string_view verb) {
  const std::string cause = std::generic_category().message(errno);
  fail(printable(path), ": cannot ", verb, ": ", cause);
}

/// Runs `action`. If it throws an Error, puts `place()` in front of the message; `place` is a
/// function so that sound input pays nothing for it.
template <typename Place, typename Action>
decltype(auto) within(const Place& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(place(), ": ", error.what());
  }
}

}  // namespace unkern
