// Metadata can be half as large as the code, and is read whenever an image is opened, so this
// passes over it once. The keys of v2 begin with a capital, and the later ones with a dot.

#include "target/amdgpu/code_object/metadata.h"

namespace unkern::amdgpu {
namespace {

using msgpack::Cursor;

unsigned take_count(Cursor& in) { return std::min<std::uint64_t>(in.number(), 0xffff); }

Parameter read_parameter(Cursor& in, std::uint32_t end_of_last) {
  Parameter parameter;
  in.for_each_key([&](std::string_view key) {
    if (key == ".offset") {
      parameter.offset = in.number();
    } else if (key == ".size" || key == "Size") {
      parameter.size = in.number();
    } else if (key == ".value_kind" || key == "ValueKind") {
      parameter.kind = in.text();
    } else if (key == ".name" || key == "Name") {
      parameter.name = in.text();
    } else if (key == "Align") {
      parameter.offset = align_up(end_of_last, in.number());
    }
  });
  return parameter;
}

KernelMetadata read_kernel(Cursor& in, std::vector<Parameter>& list) {
  KernelMetadata kernel;
  list.clear();
  const std::size_t start = in.offset();
  in.for_each_key([&](std::string_view key) {
    if (key == ".args" || key == "Args") {
      in.for_each_item([&] {
        list.push_back(
            read_parameter(in, list.empty() ? 0 : list.back().offset + list.back().size));
      });
    } else if (key == ".symbol" || key == "Name") {
      kernel.name = in.text();
      if (key == ".symbol" && kernel.name.ends_with(kDescriptorSuffix))
        kernel.name.remove_suffix(kDescriptorSuffix.size());
    } else if (key == ".vgpr_count") {
      kernel.counts.vgprs = take_count(in);
    } else if (key == ".sgpr_count") {
      kernel.counts.sgprs = take_count(in);
    } else if (key == ".agpr_count") {
      kernel.agprs = take_count(in);
    }
  });
  kernel.parameters = list;
  kernel.entry = in.value_since(start);
  return kernel;
}

}  // namespace

std::vector<KernelMetadata> read_metadata(Bytes document) {
  std::vector<KernelMetadata> kernels;
  std::vector<Parameter> scratch;
  Cursor in(document);
  in.for_each_key([&](std::string_view key) {
    if (key == "amdhsa.kernels" || key == "Kernels")
      in.for_each_item([&] { kernels.push_back(read_kernel(in, scratch)); });
  });
  return kernels;
}

}  // namespace unkern::amdgpu
