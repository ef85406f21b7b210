"""Small degenerate data sets, each determined by one seed."""

from dataclasses import dataclass, field

import numpy as np

import rgfast as rg
from support.reference import RESPONSE_FUNCTIONS

# Relative frequency of each kind of case. Unidimensional fits are the fastest, so they dominate.
KIND_WEIGHTS = {
    "rasch": 15,
    "2pl": 17,
    "3pl": 20,
    "gpcm": 13,
    "groups": 10,
    "anchors": 8,
    "holman-glas": 5,
    "mixture": 6,
    "two-traits": 5,
    "three-traits": 1,
}


@dataclass
class Case:
    kind: str
    scores: np.ndarray
    max_scores: np.ndarray
    times: np.ndarray | None = None
    options: dict = field(default_factory=dict)
    """The arguments of `rg.fit`."""
    perturbations: tuple[str, ...] = ()

    @property
    def item_names(self):
        return [f"q{item}" for item in range(self.scores.shape[1])]

    @property
    def data(self):
        return rg.ResponseData(self.scores, self.times, items=self.item_names, max_score=self.max_scores)

    def fit_model(self, **overrides):
        return rg.fit(self.data, **{"threads": 1} | self.options | overrides)


def make_item_constant(scores, max_scores, rng):
    item = rng.integers(len(max_scores))
    scores[:, item] = rng.choice([0, max_scores[item], np.nan])


def duplicate_item(scores, max_scores, rng):
    source, target = rng.choice(len(max_scores), 2, replace=False)
    scores[:, target] = np.minimum(scores[:, source], max_scores[target])


def reverse_item_keys(scores, max_scores, rng):
    mask = rng.random(len(max_scores)) < 0.3
    scores[:, mask] = max_scores[mask] - scores[:, mask]


def impose_guttman_pattern(scores, max_scores, rng):
    distance = rng.random((len(scores), 1)) - rng.random(len(max_scores))
    scores[:] = np.ceil(distance * 3 * max_scores).clip(0, max_scores)


def randomize_scores(scores, max_scores, rng):
    scores[:] = rng.integers(0, max_scores + 1, scores.shape)


def delete_random_responses(scores, max_scores, rng):
    scores[rng.random(scores.shape) < rng.uniform(0.3, 0.85)] = np.nan


def delete_random_rows(scores, max_scores, rng):
    scores[rng.random(len(scores)) < 0.3] = np.nan


def make_rows_extreme(scores, max_scores, rng):
    mask = rng.random(len(scores)) < 0.6
    scores[mask] = max_scores * rng.integers(0, 2, (mask.sum(), 1))


def make_category_rare(scores, max_scores, rng):
    item = rng.integers(len(max_scores))
    rare_category = rng.integers(max_scores[item] + 1)
    scores[scores[:, item] == rare_category, item] = (rare_category + 1) % (max_scores[item] + 1)
    scores[rng.integers(len(scores), size=rng.integers(2)), item] = rare_category


PERTURBATIONS = (
    impose_guttman_pattern,
    randomize_scores,
    make_rows_extreme,
    duplicate_item,
    reverse_item_keys,
    make_item_constant,
    make_category_rare,
    delete_random_responses,
    delete_random_rows,
)


def generate_case(seed, max_item_count=12, is_graded=False):
    """`is_graded` makes the items polytomous and graded, whatever the kind of the case."""
    rng = np.random.default_rng(seed)
    kind = str(
        rng.choice(list(KIND_WEIGHTS), p=np.array(list(KIND_WEIGHTS.values())) / sum(KIND_WEIGHTS.values()))
    )
    trait_count = {"two-traits": 2, "three-traits": 3}.get(kind, 1)
    person_count, item_count = (
        round(5 * 40 ** rng.random()),
        rng.integers(2 * trait_count, max_item_count + 1),
    )
    model = kind if kind in ("rasch", "2pl", "3pl") else str(rng.choice(["rasch", "2pl", "3pl"]))
    max_scores = np.ones(item_count, int)
    if is_graded:
        max_scores, model = rng.integers(1, 6, item_count), "3pl/graded" if model == "3pl" else "graded"
    elif kind == "gpcm" or (model != kind and rng.random() < 0.2):
        max_scores, model = (
            rng.integers(1, 6, item_count),
            {"2pl": "gpcm", "3pl": "3pl/gpcm"}.get(model, model),
        )

    loadings = np.eye(trait_count)[np.arange(item_count) % trait_count]
    if trait_count == 2 and rng.random() < 0.3:
        loadings[-1] = 1
    correlation = rng.choice([0, 0.5, 1])  # At 1 the traits are identical.
    theta = correlation**0.5 * rng.normal(size=(person_count, 1))
    theta = theta + (1 - correlation) ** 0.5 * rng.normal(size=(person_count, trait_count))
    slopes = rng.lognormal(0.2, 0.6, item_count)
    intercepts = rng.normal(0, 1.5, (item_count, max_scores.max())).cumsum(axis=1)
    if is_graded:
        intercepts = -np.sort(-intercepts)
    response_function = RESPONSE_FUNCTIONS["graded" if is_graded else "gpcm"]
    scores = np.empty((person_count, item_count))
    for item, max_score in enumerate(max_scores):
        z, categories = theta @ loadings[item] * slopes[item], np.arange(max_score + 1)
        probabilities = response_function(z, categories, intercepts[item, :max_score], 0).T
        scores[:, item] = (probabilities.cumsum(axis=1)[:, :-1] < rng.random((person_count, 1))).sum(axis=1)
    perturbations = [perturb for perturb in PERTURBATIONS if rng.random() < 0.17]
    for perturb in perturbations:
        perturb(scores, max_scores, rng)

    priors = ("default", None, rg.Priors(a=(1, 0.5), d=None, c=(1, 4)))[rng.choice(3, p=[0.5, 0.4, 0.1])]
    case = Case(
        kind,
        scores,
        max_scores,
        None,
        {"model": model, "priors": priors},
        tuple(f.__name__ for f in perturbations),
    )
    if trait_count > 1:
        case.options["traits"] = {
            name: np.array(case.item_names)[column > 0].tolist()
            for name, column in zip("ABC", loadings.T, strict=False)
        }
        case.options["correlated"] = bool(rng.random() < 0.85)
    if kind == "groups" or (model != kind and rng.random() < 0.1):
        probabilities = rng.dirichlet(np.ones(rng.integers(2, 5)))
        names = list("wxyz")[: len(probabilities)]
        labels = rng.choice(names, person_count, p=probabilities).tolist()
        # A group of fewer than 5 examinees raises an error, so 4 of 5 cases first assign 6 to each group.
        initial_labels = names[: person_count // 6] * 6 if seed % 5 < 4 else []
        case.options["groups"] = initial_labels + [
            label if label in (initial_labels or names) else "w" for label in labels[len(initial_labels) :]
        ]
    if rng.random() < 0.15:
        weights = rng.lognormal(0, rng.choice([0.5, 2, 6]), person_count)
        case.options["weights"] = weights * (rng.random(person_count) >= rng.choice([0, 0.3]))
    if kind == "anchors":
        _add_anchors(case, slopes, intercepts, rng, is_graded)
    if kind in ("holman-glas", "mixture") or rng.random() < 0.05:
        _add_rapid_guesses(case, rng)
    return case


def _add_anchors(case, slopes, intercepts, rng, is_graded):
    """Half of the cases shift the anchors from their generating values; 20% of anchor slopes stay free."""
    shift, anchors = rng.choice([0, 0, 3, -8]), {}
    for item in rng.choice(len(slopes), rng.integers(1, len(slopes) + 1), replace=False):
        max_score = case.max_scores[item]
        parameters = {
            f"d{k}" if max_score > 1 else "d": intercepts[item, k - 1] + (1 if is_graded else k) * shift
            for k in range(1, max_score + 1)
        }
        if case.options["model"] != "rasch":
            parameters["a"] = slopes[item] if rng.random() < 0.8 else None
        parameters["c"] = 0.2 if case.options["model"].startswith("3pl") and max_score == 1 else None
        if is_graded and max_score > 1 and rng.random() < 0.3:
            parameters[f"d{rng.integers(1, max_score + 1)}"] = None
        anchors[case.item_names[item]] = parameters
    case.options["anchors"] = anchors


def _add_rapid_guesses(case, rng):
    shape = case.scores.shape
    propensity_sd, noise_scale = rng.choice([0, 1.5, 5]), rng.choice([0, 1, 1])
    propensity = propensity_sd * rng.normal(size=(shape[0], 1)) + rng.normal(-1, 1, shape[1])
    guess_mask = (propensity + noise_scale * rng.logistic(size=shape) > 0) & ~np.isnan(case.scores)
    correct_guess_mask = (rng.random(shape) < 0.25) & (case.max_scores == 1)
    case.scores[guess_mask] = correct_guess_mask[guess_mask]
    if case.kind == "mixture":
        times = rng.lognormal(np.where(guess_mask, 0, 3), rng.choice([0, 0.4, 1.5]))
        case.times = times.round(rng.choice([0, 3]))
        case.times[rng.random(shape) < rng.choice([0, 0.2])] = np.nan
        case.options["approach"] = "mixture"
        if rng.random() < 0.3:
            case.options["thresholds"] = rng.uniform(1, 10, shape[1])
        return
    other_approach = str(rng.choice(["effort-moderated", "penalized", "filtered"]))
    case.options |= {
        "flags": guess_mask,
        "approach": case.kind if case.kind == "holman-glas" else other_approach,
    }
