"""Draws leaky and clean tables with random column names, sizes and group structures."""

from dataclasses import dataclass, replace
from string import ascii_lowercase

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class DrawnTable:
    """A table with the target `label`, and what an honest validation of it needs."""

    frame: pd.DataFrame
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    leaking_column: str | None = None


def draw_name(rng):
    return "".join(rng.choice(list(ascii_lowercase), rng.integers(5, 10)))


def draw_groups(rng):
    """Return each row's group: 12 to 150 groups, of equal or of varying sizes."""
    row_count = rng.integers(200, 900)
    group_count = min(int(np.exp(rng.uniform(np.log(12), np.log(150)))), row_count // 3)
    mean_size = row_count // group_count
    size_options = [
        np.full(group_count, mean_size),
        1 + rng.poisson(mean_size - 1, group_count),
        rng.geometric(1 / mean_size, group_count),
    ]
    return np.repeat(np.arange(group_count), size_options[rng.integers(3)])


def draw_labels(rng, risks):
    """Threshold `risks` into two classes, the smaller of which has 25% to 50% of the rows."""
    return np.where(risks > np.quantile(risks, rng.uniform(0.5, 0.75)), "case", "control")


def make_frame(rng, values, labels):
    names = [draw_name(rng) for _ in range(values.shape[1])]
    return pd.DataFrame(values.round(rng.integers(2, 5)), columns=names).assign(label=labels)


def insert_column(rng, frame, values):
    name = draw_name(rng)
    frame.insert(rng.integers(frame.shape[1]), name, values)
    return name


def format_ids(rng, codes):
    offsets = rng.permutation(codes.max() + 1) if rng.random() < 0.5 else np.arange(codes.max() + 1)
    pattern = rng.choice(["{}", "S{:03}", "48{:04}1", "x-{}-k"])
    return np.array([pattern.format(offset + 1) for offset in offsets])[codes]


def draw_grouped_rows(rng, groups, max_noise=0.9):
    """Rows scatter around their group's centre. The label depends on the group, perhaps wholly."""
    group_count, feature_count = groups.max() + 1, rng.integers(4, 25)
    centres = rng.normal(size=(group_count, feature_count))
    noise = rng.uniform(0.02, max_noise) * rng.normal(size=(len(groups), feature_count))
    risks = rng.normal(size=group_count) + rng.choice([0, 0.5]) * centres[:, 0]
    risks = risks[groups] + rng.choice([0, 0, 0.4]) * rng.normal(size=len(groups))
    return make_frame(rng, centres[groups] + noise, draw_labels(rng, risks))


def draw_subject_column(rng):
    groups = draw_groups(rng)
    frame = draw_grouped_rows(rng, groups)
    insert_column(rng, frame, format_ids(rng, groups))
    return DrawnTable(frame, groups)


def draw_subject_in_name(rng):
    groups = draw_groups(rng)
    frame = draw_grouped_rows(rng, groups)
    visits = pd.Series(groups).groupby(groups).cumcount()
    pattern = rng.choice(["P{}_v{}", "scans/{}/slice-{}.png", "lab7-{}-{}", "m{}r{}"])
    insert_column(rng, frame, list(map(pattern.format, groups, visits, strict=True)))
    return DrawnTable(frame, groups)


def draw_nested_ids(rng):
    site_count, subjects_per_site = rng.integers(4, 9, 2)
    groups = np.repeat(np.arange(site_count * subjects_per_site), rng.integers(6, 14))
    frame = draw_grouped_rows(rng, groups)
    for codes in np.divmod(groups, subjects_per_site):
        insert_column(rng, frame, codes + 1)
    return DrawnTable(frame, groups)


def draw_families(rng):
    families = draw_groups(rng)
    frame = draw_grouped_rows(rng, families)
    insert_column(rng, frame, format_ids(rng, families))
    insert_column(rng, frame, format_ids(rng, 3 * families + rng.integers(3, size=len(families))))
    return DrawnTable(frame, families)


def draw_replicates(rng):
    groups = np.repeat(np.arange(count := rng.integers(40, 200)), rng.integers(2, 8, count))
    return DrawnTable(draw_grouped_rows(rng, groups, max_noise=0.2), groups)


def draw_oversampled_answers(rng):
    case_count, control_count = rng.integers(20, 50), rng.integers(150, 400)
    answers = rng.integers(1, rng.integers(5, 8), (case_count + control_count, rng.integers(6, 12)))
    oversampled = rng.integers(case_count, size=control_count)
    groups = np.append(oversampled, case_count + np.arange(control_count))
    labels = np.where(groups < case_count, "case", "control")
    return DrawnTable(make_frame(rng, answers[groups], labels), groups)


def draw_texts(rng, text_count, words):
    return np.array([" ".join(rng.choice(words, rng.integers(8, 20))) for _ in range(text_count)])


def draw_templated_text(rng):
    groups = np.repeat(np.arange(count := rng.integers(30, 100)), rng.integers(3, 10, count))
    words = [draw_name(rng) for _ in range(300)]
    templates = draw_texts(rng, count, words)[groups]
    messages = [f"{text} {rng.choice(words)} {rng.integers(10**6)}" for text in templates]
    labels = draw_labels(rng, rng.normal(size=count))[groups]
    return DrawnTable(pd.DataFrame({draw_name(rng): messages, "label": labels}), groups)


def draw_drift(rng):
    row_count = rng.integers(300, 900)
    walks = rng.normal(size=(row_count, rng.integers(4, 12))).cumsum(axis=0)
    risks = pd.Series(rng.normal(size=row_count)).ewm(span=rng.integers(20, 60)).mean().to_numpy()
    frame = make_frame(rng, walks, draw_labels(rng, risks))
    dates = pd.date_range("2019-01-01", periods=row_count)
    pattern = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%s"])
    insert_column(rng, frame, dates.strftime(str(pattern)))
    return DrawnTable(frame, times=np.arange(row_count))


def draw_independent_rows(rng, signal=None):
    """Correlated numeric features, on the first of which the label depends."""
    row_count, feature_count = rng.integers(100, 900), rng.integers(2, 25)
    factors = rng.normal(size=(row_count, 2)) @ rng.normal(size=(2, feature_count))
    values = rng.uniform(0, 2) * factors + rng.normal(size=(row_count, feature_count))
    signal = rng.choice([0, 1, 3]) if signal is None else signal
    risks = signal * values[:, 0] / values[:, 0].std() + rng.normal(size=row_count)
    return make_frame(rng, values, draw_labels(rng, risks))


def draw_sorted_serial(rng):
    frame = draw_independent_rows(rng, 0).sort_values("label", ignore_index=True)
    is_flipped = rng.random(len(frame)) < rng.choice([0, 0.05])
    frame["label"] = np.where((frame.label == "case") ^ is_flipped, "case", "control")
    serials = rng.integers(10**6) + rng.integers(1, rng.integers(5, 999), len(frame)).cumsum()
    return DrawnTable(frame, leaking_column=insert_column(rng, frame, serials))


def draw_recoded_target(rng):
    frame = draw_independent_rows(rng, rng.choice([0, 1]))
    codes = [("1", "0"), ("2", "7"), ("sick", "well"), ("x", "")][rng.integers(4)]
    recoded = np.where(frame.label == "case", *codes)
    if all(codes):
        recoded[rng.random(len(frame)) < rng.choice([0, 0.1, 0.4])] = ""
    return DrawnTable(frame, leaking_column=insert_column(rng, frame, recoded))


def draw_plain(rng):
    return DrawnTable(draw_independent_rows(rng))


def draw_with_id_and_date(rng):
    frame = draw_independent_rows(rng)
    insert_column(rng, frame, [f"S{index % 7}-{index}" for index in rng.permutation(len(frame))])
    days = pd.to_timedelta(np.sort(rng.integers(400, size=len(frame))), "D")
    insert_column(rng, frame, (pd.Timestamp("2021-01-01") + days).strftime("%Y-%m-%d"))
    return DrawnTable(frame)


def draw_categorical_predictor(rng):
    """A category with 3 to 60 values affects the label, and perhaps one other column."""
    frame = draw_independent_rows(rng, 0)
    level_count = rng.integers(3, min(60, len(frame) // 5))
    levels = rng.choice(level_count, len(frame), p=rng.dirichlet(np.full(level_count, 2)))
    frame.iloc[:, 0] += rng.choice([0, 1]) * rng.normal(size=level_count).round(2)[levels]
    risks = 1.5 * rng.normal(size=level_count)[levels] + rng.normal(size=len(frame))
    insert_column(rng, frame, format_ids(rng, levels))
    return DrawnTable(frame.assign(label=draw_labels(rng, risks)))


def draw_ordinal_predictor(rng):
    """An integer predictor with two columns that are derived from it."""
    frame = draw_independent_rows(rng, 0)
    years = rng.integers(18, rng.integers(30, 90), len(frame))
    for values in (years, years // 10, (30 * years + 20 * rng.normal(size=len(frame))).round()):
        insert_column(rng, frame, values)
    risks = years / years.std() + rng.choice([0.3, 1]) * rng.normal(size=len(frame))
    return DrawnTable(frame.assign(label=draw_labels(rng, risks)))


def draw_few_valued(rng):
    """So few patterns that many rows are equal by coincidence."""
    answers = rng.integers(rng.integers(2, 5), size=(rng.integers(200, 900), rng.integers(3, 8)))
    is_parity = rng.random() < 0.3
    risks = answers.sum(axis=1) % 2 if is_parity else answers @ rng.normal(size=answers.shape[1])
    labels = draw_labels(rng, risks + 0.1 * rng.normal(size=len(answers)))
    return DrawnTable(make_frame(rng, answers, labels))


def draw_blobs(rng):
    clusters = rng.integers(count := rng.integers(2, 7), size=rng.integers(150, 900))
    centres = rng.uniform(1, 8) * rng.normal(size=(count, rng.integers(2, 12)))
    values = centres[clusters] + rng.normal(size=(len(clusters), centres.shape[1]))
    return DrawnTable(make_frame(rng, values, np.where(clusters % 2, "case", "control")))


def draw_topic_text(rng):
    words, count = [draw_name(rng) for _ in range(300)], rng.integers(100, 300)
    messages = np.append(draw_texts(rng, count, words[:200]), draw_texts(rng, count, words[100:]))
    labels = np.repeat(["case", "control"], count)
    return DrawnTable(pd.DataFrame({draw_name(rng): messages, "label": labels}))


def draw_sorted_by_label(rng):
    return DrawnTable(draw_independent_rows(rng).sort_values("label"))


def draw_sorted_by_predictor(rng):
    frame = draw_independent_rows(rng, rng.choice([1, 3]))
    predictor = frame.columns[0]
    frame[predictor] = (frame[predictor] * rng.choice([1, 1000])).round(2)
    return DrawnTable(frame.sort_values(predictor))


LEAKY_KINDS = (
    draw_subject_column,
    draw_subject_in_name,
    draw_nested_ids,
    draw_families,
    draw_replicates,
    draw_oversampled_answers,
    draw_templated_text,
    draw_drift,
    draw_sorted_serial,
    draw_recoded_target,
)
CLEAN_KINDS = (
    draw_plain,
    draw_with_id_and_date,
    draw_categorical_predictor,
    draw_ordinal_predictor,
    draw_few_valued,
    draw_blobs,
    draw_topic_text,
    draw_sorted_by_label,
    draw_sorted_by_predictor,
)


def draw_table(draw_kind, seed):
    """Draw a table. Half of those with groups or times have their rows shuffled."""
    rng = np.random.default_rng([seed, *draw_kind.__name__.encode()])
    table = draw_kind(rng)
    if (table.groups is None and table.times is None) or rng.random() < 0.5:
        return table
    order = rng.permutation(len(table.frame))
    groups, times = (
        None if array is None else array[order] for array in (table.groups, table.times)
    )
    return replace(table, frame=table.frame.iloc[order], groups=groups, times=times)
