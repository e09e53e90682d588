// Resources follow the code: a kernel gets what its listing states, or more if its code needs more.
#pragma once

#include "target/nvidia/cubin/resources.h"
#include "target/nvidia/listing/kernel_info.h"
#include "target/nvidia/sass/needs.h"

namespace unkern::nvidia {

/// A device function that needs more than it did.
struct Growth {
  std::size_t function;
  std::uint32_t more_frame;
  Table table;
};

/// `needs` is empty for unedited code, whose counts of registers and barriers never rise here.
std::optional<Growth> fit_resources(EditableCubin& cubin, FunctionRecords& records,
                                    std::size_t kernel, const ir::Function& listed,
                                    const sass::Needs& needs, std::vector<Fault>& notes);

void raise_registers(EditableCubin& cubin, FunctionRecords& records, std::size_t kernel,
                     std::uint32_t count, std::vector<std::string>& notes);
void raise_stack(EditableCubin& cubin, FunctionRecords& records, std::size_t kernel,
                 std::uint32_t size, std::vector<std::string>& notes);
void raise_barriers(EditableCubin& cubin, std::size_t kernel, unsigned count,
                    std::vector<std::string>& notes);

/// Gives the entry points that may reach a device function its registers, barriers and stack.
void fit_callers(EditableCubin& cubin, FunctionRecords& records, const Growth& growth,
                 std::vector<std::string>& notes);

}  // namespace unkern::nvidia
