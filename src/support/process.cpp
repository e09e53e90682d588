#include "support/process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>

#include "support/descriptor.h"
#include "support/fail.h"

namespace unkern {
namespace {

constexpr std::string_view kScratch = "a scratch file";

std::string read_all(const Descriptor& file) {
  std::string text(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  if (::pread(file.get(), text.data(), text.size(), 0) != std::ssize(text)) {
    fail_errno(kScratch, "read");
  }
  return text;
}

// A hundred times what nvdisasm takes, and more.
std::chrono::seconds time_limit(Bytes input) {
  return std::chrono::seconds(input.empty() ? 10 : 30 + input.size() / 4096);
}

// False if the child has to be killed.
bool ends_within(pid_t child, std::chrono::milliseconds limit) {
  const Descriptor handle(static_cast<int>(::syscall(SYS_pidfd_open, child, 0)));
  pollfd end{.fd = handle.get(), .events = POLLIN};
  return !handle || ::poll(&end, 1, static_cast<int>(limit.count())) != 0;
}

}  // namespace

std::string Outcome::complaint() const {
  return errors.empty() ? "" : ": " + printable(errors.substr(0, errors.find('\n')));
}

Outcome run_program(std::vector<std::string> command, Bytes input) {
  // Files in memory: unlike pipes they never block, and nothing is left behind on an interrupt.
  std::array<Descriptor, 3> streams;
  for (Descriptor& stream : streams) {
    stream.reset(::memfd_create("unkern", MFD_CLOEXEC));
    if (!stream) fail_errno(kScratch, "create");
  }
  if (::pwrite(streams[0].get(), input.data(), input.size(), 0) != std::ssize(input)) {
    fail_errno(kScratch, "write");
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
  if (error != 0) fail_errno(command[0], "run");
  const bool hangs = !ends_within(child, time_limit(input));
  if (hangs) ::kill(child, SIGKILL);
  int status = 0;
  if (::waitpid(child, &status, 0) < 0) fail_errno(command[0], "run");
  if (hangs) {
    fail(printable(command[0]), ": gave no answer in ", time_limit(input).count(),
         " seconds, and was stopped");
  }

  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const std::string crash = signal != 0 ? concat("it crashed (", ::strsignal(signal), ")\n") : "";
  return {.succeeded = status == 0,
          .interrupted = signal == SIGINT || signal == SIGTERM || signal == SIGKILL,
          .output = read_all(streams[1]),
          .errors = crash + read_all(streams[2])};
}

}  // namespace unkern
