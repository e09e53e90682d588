// Metadata as YAML, and back.
#pragma once

#include "support/text_buffer.h"
#include "target/amdgpu/code_object/metadata.h"

namespace unkern::amdgpu {

/// Appends lines that read_yaml turns into exactly the bytes of this map. If there are no such
/// lines, as for a float or a number stored longer than need be, appends nothing and returns false.
bool put_yaml(const msgpack::Value& map, TextBuffer& out);

/// The same lines, without the indentation of the first and with no blanks at their ends. YAML
/// would mind both.
std::string tidy_yaml(std::string_view text);

/// llvm-mc sorts keys, and takes a scalar for a number or a truth value even if it is in quotes.
enum class YamlRules : bool { kOwn, kLlvm };

/// One document, as MessagePack. Throws a Fault that points into `text`.
Buffer read_yaml(std::string_view text, YamlRules rules = YamlRules::kOwn);

}  // namespace unkern::amdgpu
