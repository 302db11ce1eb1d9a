#include "common/checkpoints/pickle_globals.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/strip.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr ValueType kValueTypes[] = {
    {"Float", "F32", 4},          {"Half", "F16", 2},         {"BFloat16", "BF16", 2},
    {"Double", "F64", 8},         {"Long", "I64", 8},         {"Int", "I32", 4},
    {"Short", "I16", 2},          {"Char", "I8", 1},          {"Byte", "U8", 1},
    {"Bool", "BOOL", 1},          {"ComplexFloat", "C64", 8}, {"ComplexDouble", "C128", 16},
    {"storage.Untyped", "U8", 1},
};

// clang-format off
const std::map<std::string_view, std::set<std::string_view>> kAllowed = {
    {"torch._utils", {"_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3",
                      "_rebuild_parameter", "_rebuild_parameter_with_state"}},
    {"torch._tensor", {"_rebuild_from_type_v2"}},
    {"torch.nn.parameter", {"Parameter"}},
    {"torch.autograd.variable", {"Variable"}},
    // The rest is what training keeps beside the weights: settings, scores and random states.
    {"torch", {"Tensor", "Size", "device", "float16", "bfloat16", "float32", "float64", "int32",
               "int64", "uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"}},
    {"torch.torch_version", {"TorchVersion"}},
    {"builtins", {"bytearray", "bytes", "complex", "dict", "float", "frozenset", "int", "list",
                  "long", "set"}},
    {"collections", {"Counter", "OrderedDict", "defaultdict"}},
    {"_codecs", {"encode"}},
    {"argparse", {"Namespace"}},
    {"pathlib", {"PosixPath", "WindowsPath"}},
    {"numpy", {"dtype", "ndarray"}},
    {"numpy._core.multiarray", {"_reconstruct", "scalar"}},
    {"numpy._core.numeric", {"_frombuffer"}},
};
// clang-format on

const std::map<std::string_view, std::string_view> kOtherSpellings = {
    {"__builtin__", "builtins"},
    {"numpy.core.multiarray", "numpy._core.multiarray"},
    {"numpy.core.numeric", "numpy._core.numeric"},
    {"pathlib._local", "pathlib"},
    {"torch.cuda", "torch"},
};

}  // namespace

absl::StatusOr<std::string> AllowGlobal(std::string_view module, std::string_view name) {
  if (kOtherSpellings.contains(module)) module = kOtherSpellings.at(module);
  std::string global = absl::StrCat(module, ".", name);
  if (kAllowed.contains(module) && kAllowed.at(module).contains(name)) return global;
  if (TypeOfClass(global, "Storage") || TypeOfClass(global, "Tensor")) return global;
  if (global.starts_with("torch._utils._rebuild_")) {
    return BadInput("It holds sparse, quantised or other special tensors (", Quoted(global),
                    "). Save the weights as ordinary tensors of floats.");
  }
  if (module.starts_with("dnnlib.") || module == "torch_utils.persistence") {
    return BadInput(
        "It is a pickle of NVIDIA's StyleGAN, which holds code, and Likeness never runs that. "
        "Convert a StyleGAN2 to the layout of rosinality's stylegan2-pytorch, whose "
        "convert_weight.py does so for those from TensorFlow.");
  }
  return HoldsCode("names " + Quoted(global));
}

bool MakesDict(std::string_view global) {
  return global.starts_with("collections.") || global == "builtins.dict";
}

absl::Status HoldsCode(std::string_view evidence) {
  return BadInput("It holds code, which Likeness never runs: it ", evidence,
                  ". If you trust the file, load it in Python and save the weights alone, with "
                  "torch.save(model.state_dict(), FILE), or latents as one tensor.");
}

const ValueType* TypeOfClass(std::string_view global, std::string_view ending) {
  if (!absl::ConsumePrefix(&global, "torch.") || !absl::ConsumeSuffix(&global, ending)) {
    return nullptr;
  }
  const ValueType* type = std::ranges::find(kValueTypes, global, &ValueType::torch_name);
  return type == std::end(kValueTypes) ? nullptr : type;
}

}  // namespace likeness
