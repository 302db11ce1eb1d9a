likeness_library(likeness_ledger
  SOURCES job_table.cc ledger.cc live_jobs.cc operations.cc result_keys.cc running_task.cc
          shard_table.cc task_desk.cc task_outcomes.cc training_stage.cc
  DEPS likeness_scheduling likeness_storage)
