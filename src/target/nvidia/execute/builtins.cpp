// The functions that a driver links into a module. Arguments come in R4 on, a result goes back in
// R4, and R20 has the address to return to.

#include <cstdio>
#include <cstring>

#include "target/nvidia/execute/access.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

constexpr unsigned kFirstArgument = 4;
constexpr unsigned kReturnAddress = 20;

/// One thread's call.
class Call {
 public:
  Call(Warp& in, unsigned number) : warp(in), lane(number) {}

  u64 argument(unsigned word) const {
    return warp[In<u64>{kGeneralRows + kFirstArgument + word}][lane];
  }

  template <typename T>
  T read(u64 address) const {
    T value;
    std::memcpy(&value, locate_one(warp, Space::kGeneric, address, lane, {sizeof(T), Use::kRead}),
                sizeof(T));
    return value;
  }
  std::string text_at(u64 address, std::size_t most = std::string::npos) const {
    std::string text;
    for (char c = 0; text.size() < most && (c = read<char>(address++)) != 0;) text += c;
    return text;
  }

  Warp& warp;
  unsigned lane;
};

/// Each argument is aligned to its size.
class Formatter {
 public:
  Formatter(const Call& call, std::string& out) : call_(call), next_(call.argument(2)), out_(out) {}

  /// Returns how many arguments it has taken.
  unsigned print(std::string_view format) {
    while (!format.empty()) {
      const std::size_t plain = std::min(format.find('%'), format.size());
      out_ += format.substr(0, plain);
      format.remove_prefix(plain);
      const std::size_t last = format.find_first_not_of("-+ #0123456789.*hljzt", 1);
      if (last == std::string_view::npos) break;
      convert(format.substr(0, last + 1));
      format.remove_prefix(last + 1);
    }
    out_ += format;
    return count_;
  }

 private:
  template <typename T>
  T take() {
    ++count_;
    next_ = align_up(next_, sizeof(T)) + sizeof(T);
    return call_.read<T>(next_ - sizeof(T));
  }

  template <typename T>
  void append(const std::string& specification, T value) {
    constexpr int kWidest = 1 << 20;
    const int size = std::snprintf(nullptr, 0, specification.c_str(), value);
    if (size < 0 || size > kWidest) trap(Cause::kIllegal, call_.lane, "prints too wide a field");
    const std::size_t start = out_.size();
    out_.resize(start + size);
    std::snprintf(&out_[start], size + 1, specification.c_str(), value);
  }

  // The host gets only flags, a width and a precision from the kernel, and never `%n`.
  void convert(std::string_view written) {
    const char kind = written.back();
    std::string own;
    for (const char c :
         written.substr(0, written.find_first_of("hljzt")).substr(0, written.size() - 1))
      own += c == '*' ? std::to_string(take<s32>()) : std::string(1, c);
    const auto is_among = [&](std::string_view kinds) {
      return kinds.find(kind) != std::string_view::npos;
    };
    if (is_among("diouxX") && written.find_first_of("ljzt") != std::string_view::npos) {
      append(own + "ll" + kind, take<long long>());
    } else if (is_among("diouxXc")) {
      append(
          own + std::string(std::min<std::size_t>(std::ranges::count(written, 'h'), 2), 'h') + kind,
          take<s32>());
    } else if (is_among("aAeEfFgG")) {
      append(own + kind, take<double>());
    } else if (kind == 'p') {
      append(own + kind, std::bit_cast<void*>(take<u64>()));
    } else if (kind == 's') {
      const u64 address = take<u64>();
      const std::size_t dot = own.find('.');
      const std::size_t most =
          dot != std::string::npos ? parse_number(own.substr(dot + 1)).value_or(0) : dot;
      append(own + kind, (address != 0 ? call_.text_at(address, most) : "(null)").c_str());
    } else {
      out_ += kind == '%' ? "%" : written;
    }
  }

  const Call& call_;
  u64 next_;
  std::string& out_;
  unsigned count_ = 0;
};

u64 print(const Call& call) {
  if (call.argument(0) == 0) return ~u64{0};
  constexpr u64 kMostOutput = 256 << 20;
  Worker& worker = call.warp.worker;
  std::string& out = worker.output[call.warp.block.cluster.number];
  const std::size_t had = out.size();
  const u64 result = Formatter(call, out).print(call.text_at(call.argument(0)));
  if ((worker.output_size += out.size() - had) > kMostOutput)
    trap(Cause::kIllegal, call.lane, "prints beyond the 256 MB that a launch may hold back");
  return result;
}

u64 fail_assertion(const Call& call) {
  trap(Cause::kAssertion, call.lane, "fails the assertion `",
       printable(call.text_at(call.argument(0))), "` of ",
       printable(call.text_at(call.argument(2))), ":", static_cast<u32>(call.argument(4)));
}

u64 allocate(const Call& call) { return call.warp.launch.heap.allocate(call.argument(0)); }

u64 release(const Call& call) {
  if (call.argument(0) != 0 && !call.warp.launch.heap.release(call.argument(0)))
    trap(Cause::kIllegal, call.lane, "frees ", Hex{call.argument(0)},
         ", which `malloc` has not given");
  return 0;
}

constexpr std::pair<std::string_view, u64 (*)(const Call&)> kBuiltins[] = {
    {"vprintf", print}, {"__assertfail", fail_assertion}, {"malloc", allocate}, {"free", release}};

}  // namespace

std::optional<Action> builtin(std::string_view name, Program& program) {
  const auto* found =
      std::ranges::find_if(kBuiltins, [&](const auto& one) { return one.first == name; });
  if (found == std::end(kBuiltins)) return {};
  program.use_rows(kGeneralRows + kReturnAddress, 2);
  program.has_heap |= found->second == allocate;
  return Action::scalar([function = found->second](Warp& warp, Mask mask) {
    Lanes<u64> results{};
    for_each_lane(mask, [&](unsigned lane) { results[lane] = function({warp, lane}); });
    warp.set(Out{kGeneralRows + kFirstArgument}, mask, results);
    warp.block.cluster.has_changed = true;
    jump_to_addresses(
        warp, mask,
        each([](u64 one) { return one; }, warp[In<u64>{kGeneralRows + kReturnAddress}]));
  });
}

}  // namespace unkern::execute
