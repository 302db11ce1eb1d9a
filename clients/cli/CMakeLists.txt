find_package(CLI11 CONFIG REQUIRED)
find_package(indicators CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

likeness_program(likeness
  SOURCES main.cc
          files/backup_folder.cc files/eeg_companions.cc
          commands/job_commands.cc commands/model_commands.cc
          commands/operation_commands.cc commands/server_commands.cc
          commands/shorthands.cc commands/store_commands.cc commands/study_command.cc
          commands/access_commands.cc commands/login_commands.cc commands/upkeep_commands.cc
          connection/advice.cc connection/connection.cc connection/destination.cc connection/jobs.cc
          connection/local_server.cc connection/saved_login.cc
          files/data_argument.cc files/download.cc files/inputs.cc files/listing.cc files/upload.cc
          commands/init_command.cc init/draft.cc init/eeg.cc init/folder.cc init/groups.cc
          init/images.cc
          init/pairing.cc init/participant_files.cc init/prober.cc init/steps_text.cc init/stimulus_tables.cc init/survey.cc init/trials.cc
          init/yaml_text.cc
          results/delivery.cc results/json.cc results/preview.cc
          terminal/interrupt.cc terminal/progress.cc terminal/text.cc
          completion/completion.cc usage/comments.cc usage/help.cc usage/parser.cc
  DEPS likeness_build likeness_disk likeness_eeg likeness_models likeness_rpc CLI11::CLI11 indicators::indicators nlohmann_json::nlohmann_json)
# It runs once, so optimising it would only slow the build.
set_source_files_properties(usage/parser.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
