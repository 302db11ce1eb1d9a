#include "services/embedding/networks/text/sentence_modules.h"

#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/data/json.h"
#include "common/errors/wording.h"

namespace likeness::embedding {
namespace {

constexpr size_t kMostModules = 32;

struct Module {
  std::string kind;    // The name of its class, if that is one of the library's own.
  std::string folder;  // Empty, or with its slash.
};

absl::StatusOr<std::vector<Module>> ListModules(const ModelFiles& files) {
  ASSIGN_OR_RETURN(const std::string json, ReadWhole(files, "modules.json", 1 << 20));
  const auto list = ParseJson(json);
  if (!list.is_array() || list.size() > kMostModules) {
    return BadInput("modules.json is not a JSON list of up to ", kMostModules,
                    " modules. Is it truncated?");
  }
  std::vector<Module> modules;
  for (const nlohmann::json& entry : list) {
    const auto has = [&](const char* key) { return entry.contains(key) && entry[key].is_string(); };
    if (!has("type") || !has("path")) {
      return BadInput("modules.json: Each module needs a \"type\" and a \"path\".");
    }
    const std::string type = entry["type"];
    const std::string path = entry["path"];
    modules.push_back(
        {type.starts_with("sentence_transformers.") ? type.substr(type.rfind('.') + 1) : type,
         path.empty() ? "" : path + "/"});
  }
  return modules;
}

absl::StatusOr<Config> ReadIfThere(const ModelFiles& files, const std::string& name) {
  return files.contains(name) ? Config::Read(files, name) : Config::Parse(name, "{}");
}

absl::Status ReadTransformer(const ModelFiles& files, TextOptions& text) {
  ASSIGN_OR_RETURN(Config config, ReadIfThere(files, "sentence_bert_config.json"));
  if (config.Has("max_seq_length")) text.most_tokens = config.Count("max_seq_length", 1, 1 << 30);
  text.lower_case = config.Flag("do_lower_case", false);
  config.OneOf("transformer_task", {"feature-extraction"});
  config.OneOf("modality_config.text.method", {"forward"});
  config.OneOf("modality_config.text.method_output_name", {"last_hidden_state"});
  config.OneOf("module_output_name", {"token_embeddings"});
  config.Ignore({"unpad_inputs"});
  return config.Finish();
}

absl::Status ReadPooling(const ModelFiles& files, const Module& module, int64_t width,
                         SentenceModules& model) {
  ASSIGN_OR_RETURN(Config config, Config::Read(files, module.folder + "config.json"));
  std::vector<std::string> names;
  for (const Pooling& pooling : Poolings()) {
    if (config.Flag(pooling.flag, false)) names.emplace_back(pooling.name);
  }
  if (names.empty()) names = {"mean"};
  names = config.Texts("pooling_mode", names);
  config.Require(names.size() <= Poolings().size(), "pooling_mode", "names too many poolings");
  for (const std::string& name : names) {
    model.head.poolings.push_back(FindPooling(name));
    config.Require(model.head.poolings.back() != nullptr, "pooling_mode",
                   absl::StrCat("names ", Quoted(name), ", which Likeness does not implement"));
  }
  for (const char* key : {"embedding_dimension", "word_embedding_dimension"}) {
    config.Require(config.Count(key, width, kMostChannels) == width, key,
                   absl::StrCat("must be the transformer's width, ", width));
  }
  model.head.units = width * std::ssize(names);
  model.text.pools_prompt = config.Flag("include_prompt", true);
  return config.Finish();
}

absl::Status FinishOptionsOfStep(Config& config) {
  for (const char* key : {"module_input_name", "module_output_name"}) {
    config.OneOf(key, {"sentence_embedding"});
  }
  return config.Finish();
}

absl::StatusOr<Affine> ReadDenseWeights(Weights& weights, const std::string& name, int64_t outputs,
                                        int64_t inputs, bool has_bias) {
  if (has_bias) return ReadAffine(weights, name, {outputs, inputs});
  ASSIGN_OR_RETURN(const at::Tensor matrix, weights.Read(name + ".weight", {outputs, inputs}));
  return Affine{matrix, matrix.new_zeros({outputs})};
}

absl::Status ReadDense(const ModelFiles& files, Weights* untrained, const Module& module,
                       TextHead& head, Context& context) {
  ASSIGN_OR_RETURN(Config config, Config::Read(files, module.folder + "config.json"));
  const int64_t inputs = head.units;
  config.Require(config.Count("in_features", inputs, 8 * kMostChannels) == inputs, "in_features",
                 absl::StrCat("must be ", inputs, ", which the module before it gives"));
  const int64_t outputs = config.Count("out_features", inputs, kMostChannels);
  const bool has_bias = config.Flag("bias", true);
  const bool tanh = config
                        .OneOf("activation_function", {"torch.nn.modules.activation.Tanh",
                                                       "torch.nn.modules.linear.Identity"})
                        .ends_with("Tanh");
  config.Require(!config.Flag("use_residual", false), "use_residual",
                 "is true, which Likeness does not implement");
  RETURN_IF_ERROR(FinishOptionsOfStep(config));
  RETURN_IF_ERROR(context.RequireMemory(head.weight_bytes + 4.0 * inputs * outputs, "It"));

  Affine affine;
  if (untrained != nullptr) {
    ASSIGN_OR_RETURN(
        affine, ReadDenseWeights(*untrained, module.folder + "linear", outputs, inputs, has_bias));
  } else {
    ModelFiles own;
    for (const auto& [path, file] : files) {
      if (path.starts_with(module.folder)) own[path.substr(module.folder.size())] = file;
    }
    const auto read = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const std::unique_ptr<Weights> weights, OpenWeights(own));
      ASSIGN_OR_RETURN(affine, ReadDenseWeights(*weights, "linear", outputs, inputs, has_bias));
      return weights->CheckAllRead();
    };
    RETURN_IF_ERROR(Within(Quoted(module.folder), read()));
  }
  const at::Device place = OnDevice::Current().place;
  head.AddDense({affine.weight.to(place), affine.bias.to(place)}, tanh,
                tanh ? "passed through a dense layer and tanh" : "projected");
  return absl::OkStatus();
}

absl::Status ReadNormalize(const ModelFiles& files, const Module& module, TextHead& head) {
  ASSIGN_OR_RETURN(Config config, ReadIfThere(files, module.folder + "config.json"));
  head.Add([](const at::Tensor& x,
              Workspace&) { return x.div(x.square().sum(1, true).sqrt().clamp_min(1e-12)); },
           "scaled to unit length");
  return FinishOptionsOfStep(config);
}

// The library reads only these of the file's options, and disregards the rest.
absl::Status ReadDefaults(const ModelFiles& files, SentenceModules& model) {
  ASSIGN_OR_RETURN(Config config, ReadIfThere(files, "config_sentence_transformers.json"));
  config.OneOf("model_type", {"SentenceTransformer"});
  if (config.Has("default_prompt_name")) {
    const std::string key = "prompts." + config.Text("default_prompt_name", "");
    config.Require(config.Has(key), "default_prompt_name", "must name one of the prompts");
    model.text.prompt = config.Text(key, "");
  }
  TextHead& head = model.head;
  if (const int64_t kept = config.Count("truncate_dim", head.units, 1 << 30); kept < head.units) {
    head.Add([kept](const at::Tensor& x, Workspace&) { return x.narrow(1, 0, kept); },
             absl::StrCat("cut to its first ", kept, " units"));
    head.units = kept;
  }
  return config.status();
}

}  // namespace

void TextHead::Add(Step step, std::string_view deed) {
  steps.push_back(std::move(step));
  absl::StrAppend(&deeds, ", ", deed);
}

void TextHead::AddDense(const Affine& affine, bool tanh, std::string_view deed) {
  const std::shared_ptr<const Op> linear = MakeLinear(affine);
  Add(
      [linear, tanh](const at::Tensor& x, Workspace& workspace) {
        const at::Tensor product = (*linear)(x, workspace);
        return tanh ? product.tanh() : product;
      },
      deed);
  units = affine.weight.size(0);
  weight_bytes += affine.weight.nbytes();
}

at::Tensor TextHead::Run(const at::Tensor& tokens, std::span<const TextRows> texts,
                         Workspace& workspace) const {
  at::Tensor vectors = Pool(poolings, tokens, texts);
  for (const Step& step : steps) vectors = step(vectors, workspace);
  return vectors;
}

absl::StatusOr<SentenceModules> ReadSentenceModules(const ModelFiles& files, Weights* untrained,
                                                    int64_t width, Context& context) {
  ASSIGN_OR_RETURN(const std::vector<Module> modules, ListModules(files));
  constexpr std::string_view kKnown =
      " Likeness implements a Transformer at the top of the folder, then Pooling, and then Dense "
      "and Normalize.";
  SentenceModules model;
  for (size_t index = 0; index < modules.size(); ++index) {
    const Module& module = modules[index];
    if (index == 0 && module.kind == "Transformer" && module.folder.empty()) {
      RETURN_IF_ERROR(ReadTransformer(files, model.text));
    } else if (index == 1 && module.kind == "Pooling") {
      RETURN_IF_ERROR(ReadPooling(files, module, width, model));
    } else if (index > 1 && module.kind == "Dense") {
      RETURN_IF_ERROR(ReadDense(files, untrained, module, model.head, context));
    } else if (index > 1 && module.kind == "Normalize") {
      RETURN_IF_ERROR(ReadNormalize(files, module, model.head));
    } else if (index < 2 || module.kind != "Dropout") {
      return BadInput("modules.json: Module ", index + 1, " is ", Quoted(module.kind), ".", kKnown);
    }
  }
  if (modules.size() < 2) return BadInput("modules.json has no Pooling module.", kKnown);
  RETURN_IF_ERROR(ReadDefaults(files, model));
  return model;
}

}  // namespace likeness::embedding
