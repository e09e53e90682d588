// Libraries that the tests compile for themselves.
#pragma once

#include <gmock/gmock.h>

#include <unkern/prototypes.h>

#include "helpers/files.h"
#include "support/process.h"
#include "support/text.h"

namespace unkern::test {

inline bool has_program(const std::string& name) {
  return error_of([&] { run_program({name, "--version"}); }) == "no error";
}

#define SKIP_WITHOUT(program) \
  if (!has_program(program)) GTEST_SKIP() << (program) << " is not installed"

/// Returns the output, and throws if it fails.
inline std::string must_run(const std::vector<std::string>& command) {
  const Outcome outcome = run_program(command, as_bytes("\n"));
  if (!outcome.succeeded)
    throw std::runtime_error(concat(join(command, " "), "\n", outcome.errors));
  return outcome.output;
}

class Compiled : public testing::Test {
 protected:
  void SetUp() override {
#ifndef __x86_64__
    GTEST_SKIP() << "the compilers here are not for x86-64";
#endif
  }

  std::string write(std::string_view name, std::string_view text) const {
    return scratch_.write(name, as_bytes(text));
  }

  /// The suffix of `name` gives the language. Returns the library's path.
  std::string compile(std::string_view name, std::string_view source,
                      std::vector<std::string> command = {"cc", "-O2", "-s"}) const {
    command.insert(command.end(), {"-w", "-shared", "-fPIC", write(name, source), "-o", library_});
    must_run(command);
    return library_;
  }

  Scratch scratch_;
  std::string library_ = scratch_.path("libtest.so");
};

}  // namespace unkern::test
