// The program's commands, by family.
#pragma once

#include <vector>

#include "clients/cli/usage/command.h"

namespace likeness::cli {

// One for each RPC that runs as a job.
std::vector<Command> JobCommands();
// init.
std::vector<Command> InitCommands();
// models ls.
std::vector<Command> ModelCommands();
// ls, show, export and rm.
std::vector<Command> StoreCommands();
// jobs ls, jobs wait and jobs cancel.
std::vector<Command> OperationCommands();
// serve, start and stop.
std::vector<Command> ServerCommands();
// login and logout.
std::vector<Command> LoginCommands();
// admin tokens and admin audit.
std::vector<Command> AccessCommands();
// admin projects, quota, backup, restore, check and gc.
std::vector<Command> UpkeepCommands();

// Makes the command of the RunStudy RPC read a study file and upload what that names.
void AdaptToStudyFiles(Command& command);
// For the command of a job that stands under `models`.
void AdaptToModels(Command& command);

inline Flag JsonFlag() { return {"json", "", "Print JSON for scripts, at full precision."}; }

}  // namespace likeness::cli
