# What a paper about a prediction model needs. Only the learning curve trains anything.

SUBGROUPS = {
    dataset: DATASET_CONFIGS[dataset].validation.subgroups for dataset in DATASETS_WITH_MODELS
}
LEARNING_CURVE_MODELS = {
    dataset: index_by_file_name(DATASET_CONFIGS[dataset].learning_curve_models)
    for dataset in DATASETS_WITH_MODELS
}
READ_COVARIATES = define_jobs(
    "read_covariates/{dataset}",
    filter(SUBGROUPS.get, DATASETS_WITH_MODELS),
    READ.get_sources,
    memory_multiplier=10,
    minutes_per_million_cells=0.05,
)
COMPUTE_LEARNING_CURVE = define_jobs(
    "compute_learning_curve/{dataset}/{model}",
    list_pairs(LEARNING_CURVE_MODELS),
    memory_multiplier=6,
    minutes_per_million_cells=4,
)
MANUSCRIPT_TABLES = [
    *TABLE_NAMES_BY_ORIGIN["analyses"],
    *TABLE_NAMES_BY_ORIGIN["permutations"],
    "equation",
]
ANALYZE = define_jobs(
    "analyze/{dataset}", DATASETS_WITH_MODELS, memory_multiplier=4, minutes_per_million_cells=0.1
)


rule read_covariates:
    input:
        READ_COVARIATES.check_staleness,
        dataset=DATASET,
    output:
        covariates=COVARIATES,
        timing=READ_COVARIATES.timing,
        manifest=READ_COVARIATES.manifest,
    log:
        READ_COVARIATES.log,
    priority: 40
    conda:
        ENVIRONMENT
    resources:
        **READ_COVARIATES.resources,
    params:
        read_options=lambda w: get_dataset_config(w).read_options,
        column_config=lambda w: get_dataset_config(w).column_config,
        columns=lambda w: SUBGROUPS[w.dataset],
        command=READ_COVARIATES.build_command,
    message:
        "Reading the subgroups of {wildcards.dataset}"
    shell:
        "{params.command}"


rule compute_learning_curve:
    input:
        COMPUTE_LEARNING_CURVE.check_staleness,
        dataset=DATASET,
        splits=MODEL_SPLITS,
    output:
        learning_curve=LEARNING_CURVE,
        timing=COMPUTE_LEARNING_CURVE.timing,
        manifest=COMPUTE_LEARNING_CURVE.manifest,
    log:
        COMPUTE_LEARNING_CURVE.log,
    group:
        COMPUTE_LEARNING_CURVE.select_group("learn")
    conda:
        ENVIRONMENT
    resources:
        **COMPUTE_LEARNING_CURVE.resources,
    params:
        model=lambda w: MODELS[w.dataset][w.model],
        scoring=lambda w: get_dataset_config(w).validation.scoring,
        seed=lambda w: derive_seed(get_dataset_config(w).seed, "learn"),
        command=COMPUTE_LEARNING_CURVE.build_command,
    message:
        "Fitting {wildcards.model} to subsamples of {wildcards.dataset}"
    shell:
        "{params.command}"


rule analyze:
    input:
        ANALYZE.check_staleness,
        dataset=DATASET,
        splits=MODEL_SPLITS,
        evaluations=list_evaluation_files,
        models=lambda w: expand_result_paths(
            paths.MODEL, dataset=w.dataset, model=list(MODELS[w.dataset])
        ),
        comparison=MODEL_COMPARISON,
        covariates=make_optional_input(SUBGROUPS, COVARIATES),
        learning_curves=lambda w: expand(
            LEARNING_CURVE, dataset=w.dataset, model=list(LEARNING_CURVE_MODELS[w.dataset])
        ),
        null_scores=lambda w: expand(NULL_SCORES, dataset=w.dataset, chunk=list(CHUNKS[w.dataset])),
    output:
        **{name: get_manuscript_paths("{{dataset}}/{}".format(name)) for name in MANUSCRIPT_TABLES},
        analysis=ANALYSIS,
        timing=ANALYZE.timing,
        manifest=ANALYZE.manifest,
    log:
        ANALYZE.log,
    priority: 20
    conda:
        ENVIRONMENT
    resources:
        **ANALYZE.resources,
    params:
        models=lambda w: list(get_dataset_config(w).models),
        learning_curve_models=lambda w: list(get_dataset_config(w).learning_curve_models),
        scoring=lambda w: get_dataset_config(w).validation.scoring,
        analysis_config=lambda w: get_dataset_config(w).validation.analysis,
        model_families=lambda w: MODEL_FAMILIES,
        command=ANALYZE.build_command,
    message:
        "Analysing the models of {wildcards.dataset}"
    shell:
        "{params.command}"
