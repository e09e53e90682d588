// Resources follow the code: a kernel gets what its listing states, or more if its code needs more.
#pragma once

#include "listing/draft.h"
#include "nvidia/resources.h"
#include "sass/needs.h"

namespace unkern::edit {

/// Only edited code raises anything. Returns whether it is a device function whose callers may now
/// have too little.
bool fit_resources(nvidia::EditableCubin& cubin, nvidia::FunctionRecords& records,
                   std::size_t kernel, const listing::KernelDraft& draft, const sass::Needs& needs,
                   bool edited, std::vector<base::Fault>& notes);

void raise_registers(nvidia::EditableCubin& cubin, nvidia::FunctionRecords& records,
                     std::size_t kernel, std::uint32_t count, std::vector<std::string>& notes);

/// Gives the entry points that may reach a device function at least its registers and barriers.
void fit_callers(nvidia::EditableCubin& cubin, nvidia::FunctionRecords& records,
                 std::size_t function, std::vector<std::string>& notes);

}  // namespace unkern::edit
