// `.attribute` lines, in kernel and module listings alike.

#pragma once

#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/cubin/editable_cubin.h"
#include "target/nvidia/listing/kernel_info.h"
#include "text/data_reader.h"
#include "text/data_writer.h"

namespace unkern::nvidia {

/// Without cells, a sized value is printed as bytes. `text` gives that of the cells that are no
/// numbers.
void put_attribute(std::string_view name, const Attribute& attribute,
                   const std::optional<std::vector<Cell>>& cells,
                   const std::function<std::string(const Cell&)>& text, TextBuffer& out);

/// What follows `.attribute`.
ListedAttribute read_attribute(LineReader& line, const AddressReader& address = {});

/// Blames a symbol that the cubin lacks.
void append_resolved(Buffer& records, const EditableCubin& cubin, const ListedAttribute& listed);

}  // namespace unkern::nvidia
