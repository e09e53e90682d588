#include "tools/run/settings.h"

#include <cstdlib>

#include "support/text.h"

namespace unkern::run {

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

std::vector<std::string> Settings::to_environment() const {
  return {concat("UNKERN_RUN_ARCH=", arch),
          concat("UNKERN_RUN_LIKELY_ARCH=", likely_arch),
          concat("UNKERN_RUN_THREADS=", threads),
          concat("UNKERN_RUN_RACES=", races ? "1" : ""),
          concat("UNKERN_RUN_ALLOW_UNWRITTEN=", allow_unwritten ? "1" : ""),
          concat("UNKERN_RUN_PROFILE=", profile ? "1" : ""),
          concat("UNKERN_RUN_GLOBALS=", globals ? "1" : ""),
          concat("UNKERN_RUN_JOURNAL=", journal)};
}

Settings Settings::from_environment() {
  return {.arch = environment("UNKERN_RUN_ARCH"),
          .likely_arch = environment("UNKERN_RUN_LIKELY_ARCH"),
          .threads = parse_number<unsigned>(environment("UNKERN_RUN_THREADS")).value_or(0),
          .races = !environment("UNKERN_RUN_RACES").empty(),
          .allow_unwritten = !environment("UNKERN_RUN_ALLOW_UNWRITTEN").empty(),
          .profile = !environment("UNKERN_RUN_PROFILE").empty(),
          .globals = !environment("UNKERN_RUN_GLOBALS").empty(),
          .journal = environment("UNKERN_RUN_JOURNAL")};
}

}  // namespace unkern::run
