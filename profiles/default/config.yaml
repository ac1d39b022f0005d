cores: all
rerun-incomplete: true  # after a crash, the same command resumes
ignore-incomplete: true  # and manifests tell it which jobs had finished
scheduler: greedy  # the default solver takes longer than most jobs
rerun-triggers: [mtime]  # manifests see every other change: docs/architecture.md
quiet: [host]
# All but source-cache, which Snakemake would keep in a home directory that may be read-only.
shared-fs-usage: [persistence, input-output, software-deployment, software-deployment-cache, sources, storage-local-copies]
