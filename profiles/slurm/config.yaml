# See docs/cluster.md. Add slurm_account and slurm_partition to default-resources if you need them.
executor: slurm
jobs: 100
retries: 2  # each retry doubles a job's memory and time
latency-wait: 60
rerun-incomplete: true
ignore-incomplete: true
rerun-triggers: [mtime]
scheduler: greedy

# Most jobs take under a second, so they are submitted in groups.
groups:
  - read=prepare
  - validate_data=prepare
  - split=prepare
  - tune_threshold=evaluate
  - read_covariates=prepare
  - analyze=present
  - compare_optimizers=present
  - compare_models=present
  - plot_figures=present
  - write_data_tables=finish
  - write_runs_tables=finish
  - write_models_tables=finish
  - write_analyses_tables=finish
  - rank=finish
  - summarize=finish
  - plot_overview=finish
  - write_manuscript=finish
  - report=finish
# The rules that train models put their short jobs into these groups, and submit long ones alone.
group-components:
  - train=34
  - evaluate=10
  - learn=10
  - permute=4

# How many of a group's jobs run side by side, and so how many cores it asks for.
default-resources:
  slots: 1
resources:
  slots: 2
set-resource-scopes:
  - slots=local
