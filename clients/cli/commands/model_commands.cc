// `likeness models`: the list, and the jobs that give a model.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/job_commands.h"
#include "clients/cli/terminal/text.h"
#include "likeness/v1/models.pb.h"

namespace likeness::cli {
namespace {

using Models = std::vector<v1::ListedModel>;

absl::StatusOr<Models> ListModels(Connection& connection) {
  v1::ListModelsRequest request;
  Models models;
  do {
    ASSIGN_OR_RETURN(const auto page, connection.Call<v1::ListModelsResponse>(request));
    models.insert(models.end(), page.models().begin(), page.models().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return models;
}

std::string KindOf(const v1::ListedModel& model) {
  if (model.takes_images()) return model.takes_texts() ? "images, texts" : "images";
  if (model.takes_texts()) return "texts";
  // Only the networks that generate faces are known, and yet embed nothing.
  return model.layers().empty() ? "unknown" : "faces";
}

std::string PlaceOf(const v1::ListedModel& model) {
  return v1::WeightsPlace_IsValid(model.weights()) ? Spelling(model.weights()) : "unknown";
}

std::string ModelsText(const Models& models) {
  std::vector<TextColumn> columns = {{{"name"}},   {{"kind"}},    {{"weights"}},
                                     {{"source"}}, {{"licence"}}, {{"layers"}}};
  for (const v1::ListedModel& model : models) {
    const bool unknown = model.licence().empty() && model.weights() != v1::WEIGHTS_PLACE_NOT_NEEDED;
    const std::string cells[] = {model.name(),
                                 KindOf(model),
                                 PlaceOf(model),
                                 model.source(),
                                 unknown ? "see its source" : model.licence(),
                                 model.layers()};
    for (size_t i = 0; i < columns.size(); ++i) columns[i].cells.push_back(cells[i]);
  }
  return Aligned(std::move(columns));
}

std::string ModelsJson(const Models& models) {
  auto list = nlohmann::ordered_json::array();
  for (const v1::ListedModel& model : models) {
    list.push_back({{"name", model.name()},
                    {"kind", KindOf(model)},
                    {"weights", PlaceOf(model)},
                    {"source", model.source()},
                    {"licence", model.licence()},
                    {"layers", model.layers()},
                    {"advice", model.advice()}});
  }
  return list.dump(-1, ' ', /*ensure_ascii=*/true) + "\n";
}

absl::Status List(const Arguments& arguments, Connection& connection) {
  if (!arguments.operands.empty()) {
    v1::ListLayersRequest request;
    return RunJob(request, arguments, connection);
  }
  ASSIGN_OR_RETURN(const Models models, ListModels(connection));
  Print(arguments.Has("json") ? ModelsJson(models) : ModelsText(models));
  if (!arguments.Has("json")) {
    Tell("`likeness models ls NAME` gives each layer, and how to add weights that are to-add.");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> ModelCommands() {
  return {{.name = "models ls",
           .summary = "Lists the aliases and the stored models, or one model's layers.",
           .operands = "[MODEL]",
           .flags = {JsonFlag()},
           .details = "Weights are stored (in this project), cached (in the server's Hugging Face "
                      "cache), on-hub (downloaded on first use) or to-add (see `models add`).",
           .examples = {{"With their sources and licences", "models ls"},
                        {"Each layer, with its units", "models ls vgg16"}},
           .run = List}};
}

void AdaptToModels(Command& command) {
  if (command.name == "models fine-tune") return;
  // The others give a model alone, which `likeness export` writes as a folder.
  std::erase_if(command.flags, [](const Flag& flag) { return flag.name == "out"; });
  if (command.name != "models add") return;
  command.run = [run = command.run](const Arguments& arguments, Connection& connection) {
    return arguments.Has("name") ? run(arguments, connection)
                                 : BadInput("Give the model's name with --name.");
  };
}

}  // namespace likeness::cli
