# The workflow lives in workflow/, where Snakemake's catalog looks for it.
include: "workflow/Snakefile"


# An included file's first rule does not become the default target.
rule study:
    input:
        list_study_targets,
