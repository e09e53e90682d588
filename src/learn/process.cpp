#include "learn/process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/descriptor.h"
#include "base/fail.h"

namespace unkern::learn {
namespace {

constexpr std::string_view kScratch = "a scratch file";

std::string read_all(const base::Descriptor& file) {
  std::string text(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  if (::pread(file.get(), text.data(), text.size(), 0) != std::ssize(text)) {
    base::fail_errno(kScratch, "read");
  }
  return text;
}

}  // namespace

Outcome run(std::vector<std::string> command, Bytes input) {
  // Files in memory: unlike pipes they never block, and nothing is left behind on an interrupt.
  std::array<base::Descriptor, 3> streams;
  for (base::Descriptor& stream : streams) {
    stream.reset(::memfd_create("unkern", MFD_CLOEXEC));
    if (!stream) base::fail_errno(kScratch, "create");
  }
  if (::pwrite(streams[0].get(), input.data(), input.size(), 0) != std::ssize(input)) {
    base::fail_errno(kScratch, "write");
  }

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd)
    ::posix_spawn_file_actions_adddup2(&actions, streams[fd].get(), fd);
  pid_t child = 0;
  const int error =
      ::posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  errno = error;
  int status = 0;
  if (error != 0 || ::waitpid(child, &status, 0) < 0) base::fail_errno(command[0], "run");

  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return {.succeeded = status == 0,
          .interrupted = signal == SIGINT || signal == SIGTERM || signal == SIGKILL,
          .output = read_all(streams[1]),
          .errors = read_all(streams[2])};
}

}  // namespace unkern::learn
