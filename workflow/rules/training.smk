# Train the cost × optimizer grid, cross-validate the models, compare each kind, and predict.

TRAIN = define_jobs(
    "train/{dataset}/{run}", list_pairs(RUNS), memory_multiplier=4, minutes_per_million_cells=1
)
EVALUATE = define_jobs(
    "evaluate/{dataset}/{model}",
    list_pairs(MODELS),
    memory_multiplier=6,
    minutes_per_million_cells=4,
)
TUNE_THRESHOLD = define_jobs("tune_threshold/{dataset}/{model}", list_pairs(MODELS))
POSTPROCESSING = {
    dataset: settings.validation.postprocessing for dataset, settings in DATASET_CONFIGS.items()
}
COMPARE_OPTIMIZERS = define_jobs("compare_optimizers/{dataset}", DATASETS_WITH_RUNS)
COMPARE_MODELS = define_jobs(
    "compare_models/{dataset}",
    DATASETS_WITH_MODELS,
    memory_multiplier=4,
    minutes_per_million_cells=0.1,
)
PREDICT = define_jobs(
    "predict/{key}",
    PREDICTION_CONFIGS,
    lambda w: {"source": PREDICTION_CONFIGS[w.key].source},
    error_prefix="predict.{key}: ",
    memory_multiplier=10,
    minutes_per_million_cells=0.2,
)


rule train:
    input:
        TRAIN.check_staleness,
        dataset=DATASET,
        split=GRID_SPLIT,
    output:
        history=get_result_path("histories/{dataset}/{run}.csv"),
        result=RUN,
        timing=TRAIN.timing,
        manifest=TRAIN.manifest,
    log:
        TRAIN.log,
    group:
        TRAIN.select_group("train")
    conda:
        ENVIRONMENT
    resources:
        **TRAIN.resources,
    params:
        run=lambda w: RUNS[w.dataset][w.run],
        grid=lambda w: get_dataset_config(w).grid,
        # One seed for a dataset's whole grid: a fair comparison needs the same initial weights.
        seed=lambda w: derive_seed(get_dataset_config(w).seed, "train"),
        command=TRAIN.build_command,
    message:
        "Training {wildcards.run} on {wildcards.dataset}"
    shell:
        "{params.command}"


rule evaluate:
    input:
        EVALUATE.check_staleness,
        dataset=DATASET,
        splits=MODEL_SPLITS,
        members=make_member_input(RAW_EVALUATION),
        member_models=make_member_input(RAW_MODEL),
    output:
        model=RAW_MODEL,
        evaluation=RAW_EVALUATION,
        timing=EVALUATE.timing,
        manifest=EVALUATE.manifest,
    log:
        EVALUATE.log,
    # The slow ones first, so that no core waits for one at the end.
    priority: lambda w: 10 + get_family(MODELS[w.dataset][w.model]).runtime_rank
    group:
        EVALUATE.select_group("evaluate")
    conda:
        ENVIRONMENT
    threads: lambda w: min(3, 1 + int(EVALUATE.estimate_cell_count(w) // 1e6))
    resources:
        **EVALUATE.resources,
    params:
        model=lambda w: MODELS[w.dataset][w.model],
        scoring=lambda w: get_dataset_config(w).validation.scoring,
        seed=lambda w: derive_seed(get_dataset_config(w).seed, "evaluate"),
        command=EVALUATE.build_command,
    message:
        "Cross-validating {wildcards.model} on {wildcards.dataset}"
    shell:
        "{params.command}"


# Separate from `evaluate`, so that a new threshold retrains nothing.
rule tune_threshold:
    input:
        TUNE_THRESHOLD.check_staleness,
        model=RAW_MODEL,
        evaluation=RAW_EVALUATION,
        dataset=make_optional_input(POSTPROCESSING, DATASET),
        splits=make_optional_input(POSTPROCESSING, MODEL_SPLITS),
        validated=make_optional_input(POSTPROCESSING, get_result_path(paths.SIZE)),
    output:
        model=get_result_path(paths.MODEL),
        evaluation=EVALUATION,
        timing=TUNE_THRESHOLD.timing,
        manifest=TUNE_THRESHOLD.manifest,
    log:
        TUNE_THRESHOLD.log,
    priority: 20
    conda:
        ENVIRONMENT
    resources:
        **TUNE_THRESHOLD.resources,
    params:
        postprocessing=lambda w: POSTPROCESSING[w.dataset],
        positive=lambda w: get_dataset_config(w).validation.positive,
        command=TUNE_THRESHOLD.build_command,
    message:
        "Saving {wildcards.model} for {wildcards.dataset}"
    shell:
        "{params.command}"


rule compare_optimizers:
    input:
        COMPARE_OPTIMIZERS.check_staleness,
        runs=list_run_files,
    output:
        runs=get_manuscript_paths("{dataset}/runs"),
        comparison=OPTIMIZER_COMPARISON,
        timing=COMPARE_OPTIMIZERS.timing,
        manifest=COMPARE_OPTIMIZERS.manifest,
    log:
        COMPARE_OPTIMIZERS.log,
    conda:
        ENVIRONMENT
    resources:
        **COMPARE_OPTIMIZERS.resources,
    params:
        inapplicable_runs=lambda w: get_dataset_config(w).inapplicable_runs,
        command=COMPARE_OPTIMIZERS.build_command,
    message:
        "Comparing the runs of {wildcards.dataset}"
    shell:
        "{params.command}"


rule compare_models:
    input:
        COMPARE_MODELS.check_staleness,
        dataset=DATASET,
        splits=MODEL_SPLITS,
        evaluations=list_evaluation_files,
    output:
        out_of_fold=get_result_path("tables/out_of_fold/{dataset}.csv"),
        models=get_manuscript_paths("{dataset}/models"),
        classes=get_manuscript_paths("{dataset}/classes"),
        comparison=MODEL_COMPARISON,
        timing=COMPARE_MODELS.timing,
        manifest=COMPARE_MODELS.manifest,
    log:
        COMPARE_MODELS.log,
    priority: 20
    conda:
        ENVIRONMENT
    resources:
        **COMPARE_MODELS.resources,
    params:
        models=lambda w: list(get_dataset_config(w).models),
        scoring=lambda w: get_dataset_config(w).validation.scoring,
        has_threshold=lambda w: get_dataset_config(w).validation.threshold is not None,
        margin=lambda w: get_dataset_config(w).validation.margin,
        model_families=lambda w: MODEL_FAMILIES,
        command=COMPARE_MODELS.build_command,
    message:
        "Comparing the models of {wildcards.dataset}"
    shell:
        "{params.command}"


rule predict:
    input:
        PREDICT.check_staleness,
        models=lambda w: expand_result_paths(
            paths.MODEL,
            dataset=get_predicted_dataset(w),
            model=list(MODELS[get_predicted_dataset(w)]),
        ),
        comparison=lambda w: expand(MODEL_COMPARISON, dataset=get_predicted_dataset(w)),
        # After the report, which a bad file of new rows must not hold up.
        report=get_result_path(paths.REPORT),
    output:
        predictions=get_result_path(paths.PREDICTIONS),
        notices=get_result_path(paths.PREDICTION_NOTICES),
        timing=PREDICT.timing,
        manifest=PREDICT.manifest,
    log:
        PREDICT.log,
    conda:
        ENVIRONMENT
    resources:
        **PREDICT.resources,
    params:
        request=lambda w: PREDICTION_CONFIGS[w.key],
        models=lambda w: list(DATASET_CONFIGS[get_predicted_dataset(w)].models),
        model_families=lambda w: MODEL_FAMILIES,
        command=PREDICT.build_command,
    message:
        "Predicting {wildcards.key}"
    shell:
        "{params.command}"
