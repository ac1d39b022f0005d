# Fetch, read, validate and split. These go first, so that bad input stops the run early.

DOWNLOADS = {source.get_path(): source for source in STUDY.sources if source.is_url}
READ = define_jobs(
    "read/{dataset}",
    DATASET_CONFIGS,
    lambda w: get_dataset_config(w).sources,
    memory_multiplier=10,
    minutes_per_million_cells=0.05,
)
VALIDATE_DATA = define_jobs(
    "validate_data/{dataset}", DATASET_CONFIGS, error_prefix="datasets.{dataset}: "
)
PURPOSES = {
    name: ["grid"] * bool(RUNS[name]) + ["models"] * bool(MODELS[name]) for name in DATASET_CONFIGS
}
SPLIT = define_jobs(
    "split/{dataset}/{purpose}",
    list_pairs(PURPOSES),
    error_prefix=VALIDATE_DATA.error_prefix,
    memory_multiplier=0.5,
    minutes_per_million_cells=0.02,
)


rule fetch:
    output:
        f"{paths.DOWNLOADS}/{{digest}}/{{file}}",
    log:
        get_result_path("logs/fetch/{digest}/{file}.log"),
    wildcard_constraints:
        digest=build_choice_regex(path.parent.name for path in DOWNLOADS),
        file=build_choice_regex(path.name for path in DOWNLOADS),
    priority: 50
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=lambda w, threads: CONTEXT.build_download_command(
            DOWNLOADS[paths.DOWNLOADS / w.digest / w.file]
        ),
    message:
        "Fetching {wildcards.file}"
    shell:
        "{params.command} > {log:q} 2>&1"


rule read:
    input:
        READ.check_staleness,
    output:
        dataset=directory(DATASET),
        hashes=HASHES,
        timing=READ.timing,
        manifest=READ.manifest,
    log:
        READ.log,
    priority: 40
    conda:
        ENVIRONMENT
    resources:
        **READ.resources,
    params:
        read_options=lambda w: get_dataset_config(w).read_options,
        column_config=lambda w: get_dataset_config(w).column_config,
        group=lambda w: get_dataset_config(w).validation.group,
        fold_column=lambda w: get_dataset_config(w).validation.fold_column,
        time=lambda w: get_dataset_config(w).validation.time,
        group_copies=lambda w: get_dataset_config(w).split_config.group_copies,
        has_split_seed=lambda w: get_dataset_config(w).has_split_seed,
        sha256=lambda w: {
            role: source.sha256 for role, source in get_dataset_config(w).sources.items()
        },
        command=READ.build_command,
    message:
        "Reading {wildcards.dataset}"
    shell:
        "{params.command}"


rule validate_data:
    input:
        VALIDATE_DATA.check_staleness,
        dataset=DATASET,
    output:
        dataset_summary=DATASET_SUMMARY,
        size=get_result_path(paths.SIZE),
        timing=VALIDATE_DATA.timing,
        manifest=VALIDATE_DATA.manifest,
    log:
        VALIDATE_DATA.log,
    priority: 40
    conda:
        ENVIRONMENT
    resources:
        **VALIDATE_DATA.resources,
    params:
        requirements=lambda w: get_dataset_config(w).build_requirements(
            FIGURE_CONFIGS[w.dataset].class_errors
        ),
        command=VALIDATE_DATA.build_command,
    message:
        "Checking the settings against {wildcards.dataset}"
    shell:
        "{params.command}"


rule split:
    input:
        SPLIT.check_staleness,
        dataset=DATASET,
    output:
        splits=SPLITS,
        timing=SPLIT.timing,
        manifest=SPLIT.manifest,
    log:
        SPLIT.log,
    priority: 30
    conda:
        ENVIRONMENT
    resources:
        **SPLIT.resources,
    params:
        purpose=lambda w: w.purpose,
        split_config=lambda w: (
            get_dataset_config(w).grid.split_config
            if w.purpose == "grid"
            else get_dataset_config(w).split_config
        ),
        # The study's own seed, so that scikit-learn's random_state draws the same rows.
        seed=lambda w: get_dataset_config(w).seed,
        command=SPLIT.build_command,
    message:
        "Splitting {wildcards.dataset} for the {wildcards.purpose}"
    shell:
        "{params.command}"
