#include <unkern/launch.h>

#include <deque>

#include "driver/launch/machine.h"
#include "support/fail.h"
#include "target/module_data.h"

namespace unkern {
namespace {

using launching::Machine;

const Array* array_of(const Argument& argument) {
  if (const auto* tensor = std::get_if<Tensor>(&argument)) return &tensor->array;
  return std::get_if<Array>(&argument);
}

std::span<std::uint8_t> writable_bytes(const Array& array) {
  return {const_cast<std::uint8_t*>(array.bytes.data()), array.bytes.size()};
}

/// The caller's arrays and variables, while they are on a machine.
class Memory {
 public:
  /// Arrays that overlap are placed as one, so that they overlap on the machine too.
  Memory(Machine& machine, std::span<const Argument> arguments) : machine_(machine) {
    std::vector<std::span<std::uint8_t>> spans;
    for (const Argument& argument : arguments) {
      const Array* array = array_of(argument);
      if (array != nullptr && is_in_place(*array)) spans.push_back(writable_bytes(*array));
    }
    std::ranges::sort(spans, {}, &std::span<std::uint8_t>::data);
    for (const std::span<std::uint8_t> next : spans) {
      if (arrays_.empty() || !arrays_.back().holds(next.data())) {
        arrays_.push_back({next});
      } else {
        auto& last = arrays_.back().bytes;
        last = {last.data(), std::max(last.size(), offset_in(last, next) + next.size())};
      }
    }
    for (Placed& placed : arrays_) placed.address = machine_.place(placed.bytes);
  }

  std::uint64_t address_of(const Array& array, std::string name) {
    if (!is_in_place(array)) return place_copy(array.bytes, std::move(name));
    const Placed& placed = *std::ranges::find_if(
        arrays_, [&](const Placed& one) { return one.holds(array.bytes.data()); });
    return placed.address + offset_in(placed.bytes, array.bytes);
  }

  /// The kernel must leave it as it is.
  std::uint64_t place_copy(Bytes bytes, std::string name) {
    Copy& copy = copies_.emplace_back(Copy{bytes, to_buffer(bytes), std::move(name)});
    return copy.address = machine_.place(copy.bytes);
  }

  std::uint64_t place_scratch(Buffer bytes) {
    return machine_.place(scratch_.emplace_back(std::move(bytes)));
  }

  void bind_variable(const std::string& name, const Array& array) {
    const std::optional<Machine::Region> region = machine_.variable(name);
    if (!region) fail("its module has no variable `", printable(name), "`");
    if (region->size != array.bytes.size()) {
      fail("the variable `", printable(name), "` has ", counted(region->size, "byte"),
           ", and its array has ", array.bytes.size());
    }
    if (array.bytes.empty()) return;
    machine_.write(region->address, array.bytes);
    if (array.is_writable) variables_.push_back({writable_bytes(array), region->address});
  }

  void read_back() {
    for (const Placed& placed : arrays_) machine_.read(placed.address, placed.bytes);
    for (const Placed& placed : variables_) machine_.read(placed.address, placed.bytes);
    for (Copy& copy : copies_) {
      if (!copy.bytes.empty()) machine_.read(copy.address, copy.bytes);
      if (!std::ranges::equal(copy.bytes, copy.original))
        fail(copy.name, " is read-only, and the kernel has written to it");
    }
  }

 private:
  struct Placed {
    std::span<std::uint8_t> bytes;
    std::uint64_t address = 0;

    bool holds(const std::uint8_t* byte) const {
      return std::less_equal()(bytes.data(), byte) &&
             std::less()(byte, std::to_address(bytes.end()));
    }
  };

  struct Copy {
    Bytes original;
    Buffer bytes;
    std::string name;
    std::uint64_t address = 0;
  };

  static bool is_in_place(const Array& array) { return array.is_writable && !array.bytes.empty(); }

  Machine& machine_;
  std::vector<Placed> arrays_;
  std::vector<Placed> variables_;
  std::deque<Copy> copies_;
  std::deque<Buffer> scratch_;
};

/// The bytes of a parameter, for an argument that fits it.
RawValue value_of(const Argument& argument, const Parameter& parameter, const std::string& name,
                  Machine& machine, Memory& memory) {
  const Array* array = array_of(argument);
  if (array == nullptr) return std::get<RawValue>(argument);
  const std::uint64_t address = memory.address_of(*array, name);
  const auto* tensor = std::get_if<Tensor>(&argument);
  if (tensor == nullptr) return RawValue::of(address);

  TensorMap map = tensor->map;
  map.address += address;
  if (map.steps.empty()) map.steps.assign(map.sizes.size(), 1);
  RawValue encoded =
      within([&] { return name; }, [&] { return RawValue::of(machine.encode(map)); });
  if (parameter.size == launching::kTensorMapSize) return encoded;
  return RawValue::of(memory.place_scratch(std::move(encoded.bytes)));
}

Buffer lay_out(const Kernel& kernel, std::span<const Argument> arguments, Machine& machine,
               Memory& memory) {
  constexpr std::size_t kMostBytes = 32 << 10;
  Buffer block;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    const std::size_t end = std::size_t{parameter.offset} + parameter.size;
    if (end > kMostBytes) fail("its parameters take more than ", kMostBytes, " bytes");
    const RawValue value =
        value_of(arguments[i], parameter, concat("argument ", i + 1), machine, memory);
    block.resize(std::max(block.size(), end));
    std::ranges::copy(value.bytes, block.begin() + parameter.offset);
  }
  return block;
}

}  // namespace

LaunchResult launch(const Module& module, const Kernel& kernel, const Geometry& geometry,
                    const std::vector<Argument>& arguments, const LaunchOptions& options) {
  const auto checked = [&](const auto& step) {
    return within([&] { return printable(kernel.demangled()); }, step);
  };
  const std::vector<Argument> fitted = checked([&] {
    if (module.image().kind != ImageKind::kCubin) fail("only NVIDIA's kernels can be launched");
    if (!kernel.is_entry) fail("it is a device function, which only other code can call");
    if (options.on_gpu && (options.races || options.profile))
      fail("only a launch on the CPU can look for races or be profiled");
    return launching::fit_arguments(kernel, arguments);
  });

  const std::unique_ptr<Machine> machine =
      options.on_gpu ? launching::open_gpu(module, options) : launching::open_cpu(module, options);
  Memory memory(*machine, fitted);
  const Buffer parameters = checked([&] {
    for (const auto& [name, array] : options.variables) memory.bind_variable(name, array);
    return lay_out(kernel, fitted, *machine, memory);
  });
  LaunchResult result = machine->run(kernel, geometry, parameters);
  checked([&] { memory.read_back(); });
  for (const std::string& name : target::globals_of(module)) {
    const std::optional<Machine::Region> region = machine->variable(name);
    if (region) machine->read(region->address, result.globals[name] = Buffer(region->size));
  }
  return result;
}

}  // namespace unkern
