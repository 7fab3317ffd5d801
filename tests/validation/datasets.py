"""Tables with a known structure. Each takes a random generator and about how many rows to make."""

import itertools

import numpy as np
import pandas as pd


def build_frame(values, **extra_columns):
    """The last column of `values` is the target."""
    names = [f"x{index}" for index in range(values.shape[1] - 1)]
    return pd.DataFrame(extra_columns | dict(zip([*names, "y"], values.T, strict=True)))


def shuffle_rows(table, rng):
    return table.iloc[rng.permutation(len(table))]


def generate_walk(rng, rows, columns=5, autocorrelation=1.0):
    values = rng.normal(size=(rows, columns))
    for row in range(1, rows):
        values[row] += autocorrelation * values[row - 1]
    return values


def generate_visits(rng, rows, group_size=5, noise_std=0.03):
    subject_ids = np.arange(rows // group_size * group_size) // group_size
    values = rng.normal(size=(rows // group_size, 4))[subject_ids]
    return subject_ids, values + noise_std * rng.normal(size=values.shape)


def generate_subjects(rng, rows, name, format_id, noise_std=0.4):
    keys, values = generate_visits(rng, rows, noise_std=noise_std)
    return build_frame(values, **{name: [format_id(key) for key in keys]})


def generate_stores(rng, rows):
    parts = [
        build_frame(generate_walk(rng, rows // 3), store=name, t=np.arange(rows // 3))
        for name in "ABC"
    ]
    return pd.concat(parts)


def to_dates(steps):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D")


def generate_dated_visits(rng, rows):
    keys, values = generate_visits(rng, rows)
    return build_frame(values, patient=keys, seen=to_dates(rng.integers(0, 900, len(keys))))


# The target is independent of the inputs, yet a random split would score well.
LEAKY_DATASETS = {
    "walks": lambda rng, n: build_frame(generate_walk(rng, n)),
    "noisy walks": lambda rng, n: build_frame(generate_walk(rng, n) + rng.normal(size=(n, 5))),
    "rounded walks": lambda rng, n: build_frame(generate_walk(rng, n).round()),
    "smooth walks": lambda rng, n: build_frame(
        generate_walk(rng, n, autocorrelation=0.9).cumsum(axis=0)
    ),
    "rising walks": lambda rng, n: build_frame(generate_walk(rng, n) + 0.5 * np.arange(n)[:, None]),
    "coarse walks": lambda rng, n: build_frame((generate_walk(rng, n) / 2).round()),
    "prices": lambda rng, n: build_frame(np.exp(generate_walk(rng, n) / 4)),
    "running totals": lambda rng, n: build_frame(rng.exponential(size=(n, 3)).cumsum(axis=0)),
    "a walk and its counter": lambda rng, n: build_frame(generate_walk(rng, n, 1), t=np.arange(n)),
    "shuffled counter": lambda rng, n: shuffle_rows(
        build_frame(generate_walk(rng, n), step=np.arange(n)), rng
    ),
    "shuffled hours": lambda rng, n: shuffle_rows(
        build_frame(generate_walk(rng, n), hours=np.arange(n) / 2), rng
    ),
    "long memory": lambda rng, n: build_frame(generate_walk(rng, n, 7, 0.95)),
    "short memory": lambda rng, n: build_frame(generate_walk(rng, n, 15, 0.8)),
    "stores in blocks": generate_stores,
    "stores in turn": lambda rng, n: (
        generate_stores(rng, n).sort_values(["t", "store"]).drop(columns="t")
    ),
    "stores shuffled": lambda rng, n: shuffle_rows(generate_stores(rng, n), rng),
    "numbered patients": lambda rng, n: shuffle_rows(
        generate_subjects(rng, n, "patient_id", int), rng
    ),
    "named subjects": lambda rng, n: shuffle_rows(
        generate_subjects(rng, n, "who", "p{}x".format), rng
    ),
    "coded subjects": lambda rng, n: generate_subjects(rng, n, "rig", int, 0.2),
    "dated visits": generate_dated_visits,
    "copies": lambda rng, n: shuffle_rows(build_frame(generate_visits(rng, n, 3, 0)[1]), rng),
    "near-copies": lambda rng, n: shuffle_rows(
        build_frame(generate_visits(rng, n, 4, 0.02)[1]), rng
    ),
    "copied walks": lambda rng, n: build_frame(generate_walk(rng, n // 2).repeat(2, axis=0)),
}


def add_response(rng, x, noise=0.05):
    scaled = (x - x.mean(axis=0)) / x.std(axis=0)
    y = np.sin(1.5 * scaled[:, 0]) + scaled.sum(axis=1) + scaled[:, 0] * scaled[:, -1] / 2
    return build_frame(np.column_stack([x, y + noise * rng.normal(size=len(x))]))


def build_grid(*level_counts):
    return np.array(list(itertools.product(*map(range, level_counts))), float)


def generate_sizes(rng, rows, noise):
    size = rng.lognormal(0, 0.5, (rows, 1))
    return build_frame(size ** [1, 1, 2, 0.5, 3] * (1 + noise * rng.normal(size=(rows, 5))))


def generate_curve(rng, x, noise):
    return build_frame(np.column_stack([x, np.sin(x) + noise * rng.normal(size=len(x))]))


def generate_categories(rng, rows, label="kind {}".format):
    kinds = rng.integers(0, 36, rows)
    table = add_response(rng, rng.normal(size=(rows, 3)))
    table.insert(0, "kind", [label(kind) for kind in kinds])
    return table.assign(y=table.y + 2 * rng.normal(size=36)[kinds])


def generate_classes(rng, rows):
    kinds = np.arange(rows) * 4 // rows
    values = 3 * rng.normal(size=(4, 5))[kinds] + rng.normal(size=(rows, 5))
    return build_frame(values).assign(y=np.array(list("abcd"))[kinds])


def generate_clusters(rng, rows, group_size):
    keys, values = generate_visits(rng, rows, group_size)
    return shuffle_rows(build_frame(values).assign(y=keys), rng)


def generate_jittered(rng, x):
    return add_response(rng, x + 0.03 * rng.normal(size=x.shape))


# Independent rows, in an order or a layout that could be taken for something else.
INDEPENDENT_DATASETS = {
    "random": lambda rng, n: add_response(rng, rng.normal(size=(n, 3))),
    "by target": lambda rng, n: add_response(rng, rng.normal(size=(n, 3))).sort_values("y"),
    "by input": lambda rng, n: add_response(rng, rng.normal(size=(n, 2))).sort_values("x0"),
    "sizes by target": lambda rng, n: generate_sizes(rng, n, 0.02).sort_values("y"),
    "sizes by input": lambda rng, n: generate_sizes(rng, n, 0.1).sort_values("x1"),
    "exact sizes": lambda rng, n: generate_sizes(rng, n, 0).sort_values("y"),
    "exact curve": lambda rng, n: generate_curve(rng, np.linspace(0, 12, n), 0),
    "quiet curve": lambda rng, n: generate_curve(rng, np.linspace(0, 12, n), 0.01),
    "noisy curve": lambda rng, n: generate_curve(rng, np.linspace(0, 12, n), 0.1),
    "rounded curve": lambda rng, n: generate_curve(rng, np.linspace(0, 6, n), 0).round({"y": 2}),
    "uneven curve": lambda rng, n: generate_curve(rng, np.sort(rng.uniform(0, 12, n)), 0.001),
    "powers": lambda rng, n: add_response(rng, np.linspace(-1, 1, n)[:, None] ** [1, 2, 3]),
    "waves": lambda rng, n: build_frame(np.cos(np.linspace(0, 9, n)[:, None] * [0.3, 1, 1.3])),
    "grid": lambda rng, n: add_response(rng, build_grid(max(2, n // 30), 5, 6)),
    "long sweeps": lambda rng, n: add_response(rng, build_grid(4, n // 4), 0.01),
    "measured grid": lambda rng, n: generate_jittered(rng, build_grid(max(2, n // 20), 4, 5)),
    "measured sweeps": lambda rng, n: generate_jittered(rng, build_grid(3, n // 3)),
    "replicated grid": lambda rng, n: add_response(
        rng, build_grid(max(2, n // 36), 3, 4).repeat(3, axis=0)
    ),
    "replicated doses": lambda rng, n: generate_curve(
        rng, np.linspace(0, 5, n // 3).repeat(3), 0.1
    ),
    "levels": generate_categories,
    "by level": lambda rng, n: generate_categories(rng, n).sort_values("kind"),
    "by level and input": lambda rng, n: generate_categories(rng, n).sort_values(["kind", "x0"]),
    "numbered levels": lambda rng, n: generate_categories(rng, n, int).sort_values("kind"),
    "by class": generate_classes,
    "tight classes": lambda rng, n: generate_clusters(rng, n, 5).assign(
        y=lambda t: t.y.map("c{}".format)
    ),
    "a few clusters": lambda rng, n: generate_clusters(rng, n, max(12, n // 9)),
    "few categories": lambda rng, n: add_response(rng, rng.integers(0, 3, (n, 3)).astype(float), 0),
}
