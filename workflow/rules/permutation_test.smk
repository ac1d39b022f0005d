# The permutation test: each model's whole validation again, on permuted labels.

from separatrix.analysis.permutation_test.chunks import plan_permutation_chunks

CHUNKS = {
    dataset: index_by_file_name(
        plan_permutation_chunks(settings.models, settings.validation.permutations)
    )
    for dataset, settings in DATASET_CONFIGS.items()
}
NULL_SCORES = get_result_path("work/null_scores/{dataset}/{chunk}.pickle")
RUN_PERMUTATION_TEST = define_jobs(
    "run_permutation_test/{dataset}/{chunk}",
    list_pairs(CHUNKS),
    memory_multiplier=6,
    minutes_per_million_cells=400,
)


rule run_permutation_test:
    input:
        RUN_PERMUTATION_TEST.check_staleness,
        dataset=DATASET,
        splits=MODEL_SPLITS,
        evaluations=lambda w: expand(
            RAW_EVALUATION,
            dataset=w.dataset,
            model=list(map(sanitize_file_name, get_chunk(w).models)),
        ),
    output:
        scores=NULL_SCORES,
        timing=RUN_PERMUTATION_TEST.timing,
        manifest=RUN_PERMUTATION_TEST.manifest,
    log:
        RUN_PERMUTATION_TEST.log,
    group:
        RUN_PERMUTATION_TEST.select_group("permute")
    conda:
        ENVIRONMENT
    resources:
        **RUN_PERMUTATION_TEST.resources,
    params:
        # Their settings are here so that the job's manifest covers the code that they name.
        models=lambda w: {name: get_dataset_config(w).models[name] for name in get_chunk(w).models},
        permutation_range=lambda w: [get_chunk(w).start, get_chunk(w).stop],
        scoring=lambda w: get_dataset_config(w).validation.scoring,
        split_config=lambda w: get_dataset_config(w).split_config,
        postprocessing=lambda w: get_dataset_config(w).validation.postprocessing,
        # One seed for all models, whose scores under one permutation are compared.
        seed=lambda w: derive_seed(get_dataset_config(w).seed, "permute"),
        command=RUN_PERMUTATION_TEST.build_command,
    message:
        "Permuting the labels of {wildcards.dataset} for {wildcards.chunk}"
    shell:
        "{params.command}"
