# Figures, files for a paper, and the report.

PLOT_FIGURES = define_jobs(
    "plot_figures/{dataset}", DATASET_CONFIGS, memory_multiplier=2, minutes_per_million_cells=0.05
)
PLOT_OVERVIEW = define_jobs("plot_overview")
WRITE_MANUSCRIPT = define_jobs("write_manuscript", templates="paper")
REPORT = define_jobs("report", templates="report")
# A study that `separatrix.run` generated has no file for its user to edit.
IS_GENERATED_STUDY = CONTEXT.study_file and CONTEXT.study_file.parent.match(
    str(paths.GENERATED_STUDIES)
)
STUDY_FILE = (
    None
    if IS_GENERATED_STUDY
    else CONTEXT.study_file.name if CONTEXT.study_file else "config/config.yaml"
)
OVERVIEW_FIGURES = ["critical_difference"] * STUDY.is_ranked + ["primer"] * bool(STUDY.cost_configs)


rule plot_figures:
    input:
        PLOT_FIGURES.check_staleness,
        dataset=DATASET,
        validated=get_result_path(paths.SIZE),
        runs=list_run_files,
        grid_split=make_optional_input(RUNS, GRID_SPLIT),
        evaluations=list_evaluation_files,
        splits=make_optional_input(MODELS, MODEL_SPLITS),
        comparison=make_optional_input(MODELS, MODEL_COMPARISON),
        analysis=make_optional_input(MODELS, ANALYSIS),
    output:
        figures=report(
            directory(get_result_path("figures/{dataset}")),
            patterns=["{figure}.png", "{figure}.pdf", "{figure}.svg"],
            category="Figures",
            subcategory="{dataset}",
        ),
        figure_index=FIGURE_INDEX,
        timing=PLOT_FIGURES.timing,
        manifest=PLOT_FIGURES.manifest,
    log:
        PLOT_FIGURES.log,
    priority: 20
    conda:
        ENVIRONMENT
    threads: 2 if len(DATASET_CONFIGS) < 3 else 1
    resources:
        **PLOT_FIGURES.resources,
    params:
        name=lambda w: w.dataset,
        figure_config=lambda w: FIGURE_CONFIGS[w.dataset],
        inapplicable_runs=lambda w: get_dataset_config(w).inapplicable_runs,
        all_rows=lambda w: get_dataset_config(w).grid.all_rows,
        models=lambda w: list(get_dataset_config(w).models),
        scoring=lambda w: get_dataset_config(w).validation.scoring,
        command=PLOT_FIGURES.build_command,
    message:
        "Drawing the figures of {wildcards.dataset}"
    shell:
        "{params.command}"


rule plot_overview:
    input:
        PLOT_OVERVIEW.check_staleness,
        ranking=[RANKING] * STUDY.is_ranked,
    output:
        figures=expand_result_paths(
            "figures/{name}.{extension}",
            name=OVERVIEW_FIGURES,
            extension=[*STUDY.figure_config.formats, "csv"],
        ),
        figure_index=OVERVIEW,
        timing=PLOT_OVERVIEW.timing,
        manifest=PLOT_OVERVIEW.manifest,
    log:
        PLOT_OVERVIEW.log,
    conda:
        ENVIRONMENT
    resources:
        **PLOT_OVERVIEW.resources,
    params:
        figure_config=lambda w: STUDY.figure_config,
        costs=lambda w: STUDY.cost_configs,
        command=PLOT_OVERVIEW.build_command,
    message:
        "Drawing the overview figures"
    shell:
        "{params.command}"


rule write_manuscript:
    input:
        WRITE_MANUSCRIPT.check_staleness,
        summary=SUMMARY,
    output:
        results_tex=get_result_path("paper/results.tex"),
        results_md=get_result_path("paper/results.md"),
        methods_tex=get_result_path("paper/methods.tex"),
        methods_md=get_result_path("paper/methods.md"),
        macros_tex=get_result_path("paper/macros.tex"),
        references_bib=get_result_path("paper/references.bib"),
        timing=WRITE_MANUSCRIPT.timing,
        manifest=WRITE_MANUSCRIPT.manifest,
    log:
        WRITE_MANUSCRIPT.log,
    conda:
        ENVIRONMENT
    resources:
        **WRITE_MANUSCRIPT.resources,
    params:
        model_families=lambda w: MODEL_FAMILIES,
        command=WRITE_MANUSCRIPT.build_command,
    message:
        "Writing the files for a paper"
    shell:
        "{params.command}"


rule report:
    input:
        REPORT.check_staleness,
        force_outdated_report,
        summary=SUMMARY,
        figure_indices=expand(FIGURE_INDEX, dataset=list(DATASET_CONFIGS)),
        overview=OVERVIEW,
        hashes=expand(HASHES, dataset=list(DATASET_CONFIGS)),
        linked=[
            *expand_result_paths(paths.TABLE, table=list(TABLE_COLUMNS)),
            get_result_path("paper/methods.tex"),
        ],
    output:
        report=report(get_result_path(paths.REPORT), category="Report"),
        provenance=get_result_path("provenance.json"),
        answers=get_result_path(paths.ANSWERS),
        timing=REPORT.timing,
        manifest=REPORT.manifest,
    log:
        REPORT.log,
    conda:
        ENVIRONMENT
    threads: 1 if len(DATASET_CONFIGS) < 3 else 2
    resources:
        **REPORT.resources,
    params:
        name=lambda w: STUDY.name,
        study_file=lambda w: STUDY_FILE,
        figure_configs=lambda w: STUDY.dataset_figure_configs,
        predictions=lambda w: STUDY.predictions,
        snakemake=get_version("snakemake"),
        model_families=lambda w: MODEL_FAMILIES,
        command=REPORT.build_command,
    message:
        "Writing the report"
    shell:
        "{params.command}"
