#include "common/models/aliases.h"

#include <algorithm>

#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr Alias kAliases[] = {
    {kPixelModel, "built in"},
    {"alexnet", "torchvision", "", "alexnet", "alexnet",
     "Download torchvision's from https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
     "alexnet-owt-7be5be79.pth"},
    {"vgg16", "timm/vgg16.tv_in1k", "bsd-3-clause", "vgg", "vgg16"},
    {"vgg-face", "Parkhi et al. (2015)", "", "vgg", "vgg-face",
     "Read the makers' terms at https://www.robots.ox.ac.uk/~vgg/software/vgg_face/, and download "
     "Albanie's conversion from "
     "https://www.robots.ox.ac.uk/~albanie/models/pytorch-mcn/vgg_face_dag.pth",
     "vgg_face_dag.pth"},
    {"vggface2", "Shoham et al. (2024)", "", "vgg", "vggface2",
     "Train them with `likeness models fine-tune`, or ask Shoham et al. (2024) for their VGG-16",
     "FILE"},
    {"resnet18", "timm/resnet18.a1_in1k", "apache-2.0", "resnet"},
    {"resnet50", "microsoft/resnet-50", "apache-2.0", "resnet"},
    {"resmem", "the resmem package", "ResMem Non-commercial License", "resmem", "resmem",
     "They are for non-commercial use, and come with the makers' package: `pip install --no-deps "
     "--target wheel resmem==1.1.6`",
     "wheel/resmem/model.pt"},
    {"vit-b16", "google/vit-base-patch16-224", "apache-2.0", "vit"},
    {"vit-b32", "google/vit-base-patch32-224-in21k", "apache-2.0", "vit"},
    {"dinov2-small", "facebook/dinov2-small", "apache-2.0", "dinov2"},
    {"dinov2-base", "facebook/dinov2-base", "apache-2.0", "dinov2"},
    {"clip", "timm/vit_base_patch32_clip_224.openai", "apache-2.0", "open_clip"},
    {"sgpt", "Muennighoff/SGPT-1.3B-weightedmean-nli-bitfit", "", "gpt_neo"},
    {"sgpt-125m", "Muennighoff/SGPT-125M-weightedmean-nli-bitfit", "", "gpt_neo"},
    {"gpt2", "openai-community/gpt2", "mit", "gpt2"},
    {"minilm", "sentence-transformers/all-MiniLM-L6-v2", "apache-2.0", "bert"},
    {"mpnet", "sentence-transformers/all-mpnet-base-v2", "apache-2.0", "mpnet"},
    {"e5-small", "intfloat/e5-small-v2", "mit", "bert"},
    {"mtcnn", "the facenet-pytorch package", "mit", "mtcnn", "mtcnn",
     "They come with a package: `pip install --no-deps --target wheel facenet-pytorch==2.6.0`",
     "wheel/facenet_pytorch/data"},
};

}  // namespace

std::span<const Alias> Aliases() { return kAliases; }

const Alias* FindAlias(std::string_view name) {
  const Alias* found = std::ranges::find_if(
      kAliases, [&](const Alias& alias) { return alias.name == name || alias.id() == name; });
  return found == std::end(kAliases) ? nullptr : found;
}

std::string HowToAdd(const Alias& alias) {
  const std::string licence =
      alias.licence.empty() ? "" : absl::StrCat(" --licence ", Quoted(alias.licence));
  return absl::StrCat("Likeness cannot fetch its weights. ", alias.how_to_get,
                      " and then run `likeness models add ", alias.path, " --architecture ",
                      alias.preset, " --name ", alias.name, licence, "`.");
}

bool HasWeights(const v1::Model& model) {
  return std::ranges::any_of(model.files(),
                             [](const v1::File& file) { return !file.path().ends_with(".json"); });
}

absl::Status RequireWeights(const v1::Model& model) {
  if (HasWeights(model)) return absl::OkStatus();
  const Alias* alias = FindAlias(model.source());
  if (alias == nullptr || alias->path.empty()) {
    return BadInput(
        "It has no model.safetensors, and no other weights. Give the whole folder that the model "
        "was saved in.");
  }
  return BadInput(HowToAdd(*alias));
}

}  // namespace likeness
