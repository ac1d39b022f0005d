# The study's tables. Those that need different stages come from different rules.

ORIGINS = {
    "data": (DATASET_SUMMARY, DATASET_CONFIGS),
    "runs": (OPTIMIZER_COMPARISON, DATASETS_WITH_RUNS),
    "models": (MODEL_COMPARISON, DATASETS_WITH_MODELS),
    "analyses": (ANALYSIS, DATASETS_WITH_MODELS),
}
RANK = define_jobs("rank")
SUMMARIZE = define_jobs("summarize")
CHECK = define_jobs("check", [()] if STUDY.checks else [])


for origin, (pattern, datasets) in ORIGINS.items():
    WRITE_TABLES = define_jobs(f"write_{origin}_tables", script="write_tables")

    rule:
        name:
            WRITE_TABLES.rule_name
        input:
            WRITE_TABLES.check_staleness,
            results=expand(pattern, dataset=list(datasets)),
        output:
            **get_table_outputs(*TABLE_NAMES_BY_ORIGIN[origin]),
            timing=WRITE_TABLES.timing,
            manifest=WRITE_TABLES.manifest,
        log:
            WRITE_TABLES.log,
        conda:
            ENVIRONMENT
        resources:
            **WRITE_TABLES.resources,
        params:
            datasets=[DATASET_NAMES[dataset] for dataset in datasets],
            command=WRITE_TABLES.build_command,
        message:
            "Writing tables"
        shell:
            "{params.command}"


rule rank:
    input:
        RANK.check_staleness,
        comparisons=expand(MODEL_COMPARISON, dataset=DATASETS_WITH_MODELS),
    output:
        **get_table_outputs("ranks"),
        ranking=RANKING,
        timing=RANK.timing,
        manifest=RANK.manifest,
    log:
        RANK.log,
    conda:
        ENVIRONMENT
    resources:
        **RANK.resources,
    params:
        command=RANK.build_command,
    message:
        "Ranking the models over all datasets"
    shell:
        "{params.command}"


rule summarize:
    input:
        SUMMARIZE.check_staleness,
        dataset_summaries=expand(DATASET_SUMMARY, dataset=list(DATASET_CONFIGS)),
        optimizer_comparisons=expand(OPTIMIZER_COMPARISON, dataset=DATASETS_WITH_RUNS),
        model_comparisons=expand(MODEL_COMPARISON, dataset=DATASETS_WITH_MODELS),
        analyses=expand(ANALYSIS, dataset=DATASETS_WITH_MODELS),
        ranking=RANKING,
    output:
        **get_table_outputs("permutation", "notices", "checks"),
        summary=SUMMARY,
        timing=SUMMARIZE.timing,
        manifest=SUMMARIZE.manifest,
    log:
        SUMMARIZE.log,
    conda:
        ENVIRONMENT
    resources:
        **SUMMARIZE.resources,
    params:
        datasets=lambda w: STUDY.datasets,
        checks=lambda w: STUDY.checks,
        command=SUMMARIZE.build_command,
    message:
        "Summarizing the results"
    shell:
        "{params.command}"


rule check:
    input:
        CHECK.check_staleness,
        summary=SUMMARY,
        report=get_result_path(paths.REPORT),  # which then shows the checks that failed
    output:
        timing=CHECK.timing,
        manifest=CHECK.manifest,
    log:
        CHECK.log,
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **CHECK.resources,
    params:
        command=CHECK.build_command,
    message:
        "Running the study's checks"
    shell:
        "{params.command}"
