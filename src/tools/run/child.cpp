#include "tools/run/child.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/fail.h"

namespace unkern::run {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStandIn = "libcuda.so.1";

/// It is beside the command in a build folder, and below libexec once installed.
fs::path stand_in_folder() {
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path installed = here.parent_path() / "libexec/unkern/cuda";
  for (const fs::path& folder : {installed, here / "stand-in"}) {
    if (fs::exists(folder / kStandIn)) return folder;
  }
  fail("this installation lacks ", printable((installed / kStandIn).native()));
}

std::string prepended(const char* name, std::string_view item) {
  const std::string old = environment(name);
  return concat(name, "=", item, old.empty() ? "" : ":", old);
}

std::vector<std::string> environment_for(const Settings& settings) {
  const std::string folder = stand_in_folder();
  std::vector<std::string> variables = settings.to_environment();
  variables.push_back(prepended("LD_LIBRARY_PATH", folder));
  // A blank would cut the path in two.
  const bool has_blank = folder.find(' ') != std::string::npos;
  variables.push_back(prepended("LD_PRELOAD", has_blank ? kStandIn : folder + "/" + kStandIn));
  // A program with the address sanitizer would refuse to start behind a preloaded library.
  variables.push_back(prepended("ASAN_OPTIONS", "verify_asan_link_order=0"));

  const std::vector<std::string> ours = variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    std::string_view rest = *variable;
    const std::string start = concat(take_until(rest, '='), "=");
    if (std::ranges::none_of(ours, [&](const std::string& own) { return own.starts_with(start); }))
      variables.emplace_back(*variable);
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& each : strings) pointers.push_back(each.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// While it lives, the signals that end a program, and the end of a child, wait to be taken.
class HeldSignals {
 public:
  HeldSignals() {
    std::signal(SIGCHLD, SIG_DFL);  // or the child's status would be lost
    sigemptyset(&held_);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&held_, signal);
    pthread_sigmask(SIG_BLOCK, &held_, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  const sigset_t& before() const { return before_; }

  /// Waits for one. A terminal's has reached the child already.
  void pass_on_to(pid_t child) const {
    siginfo_t info{};
    const int signal = sigwaitinfo(&held_, &info);
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) ::kill(child, signal);
  }

 private:
  sigset_t held_{};
  sigset_t before_{};
};

}  // namespace

fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const auto is_program = [](const fs::path& path) {
    return ::access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path);
  };
  const std::string folders = environment("PATH");
  for (const fs::path folder : split(folders, ':')) {
    if (is_program(folder / name)) return folder / name;
  }
  fail(printable(name), ": no such program on the PATH",
       is_program(name) ? concat("; for the one in this folder, write ./", printable(name)) : "");
}

Ending run_child(const fs::path& program, std::vector<std::string> arguments,
                 const Settings& settings) {
  std::vector<std::string> variables = environment_for(settings);
  const HeldSignals signals;
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &signals.before());
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), nullptr, &attributes,
                                pointers_to(arguments).data(), pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    errno = error;
    fail_errno(program.native(), "run");
  }

  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) signals.pass_on_to(child);
  if (WIFSIGNALED(status)) return {128 + WTERMSIG(status), WTERMSIG(status)};
  return {WEXITSTATUS(status)};
}

}  // namespace unkern::run
