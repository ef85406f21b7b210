"""The recorded cases. They use only names that the manual of 0.3.0 shows, so they run under that release."""

import zlib
from functools import partial

import numpy as np
import polars as pl

import rgfast as rg
from rgfast.study.swain import generate

RECORDED_ROW_COUNT = 24
SCORE_METHODS = ("eap", "map", "ml", "wle")
APPROACHES = ("naive", "effort-moderated", "penalized", "holman-glas", "filtered", "mixture")
ANCHORS = {"i1": {"a": 1.0, "b": -0.3}, "i2": {"a": 0.8, "b": 0.4}, "i3": {"a": 1.2}}

# Name: (generator settings, arguments of `rg.fit`).
MODELS = {
    "rasch": ({}, {"model": "rasch"}),
    "2pl": ({}, {"model": "2pl"}),
    "3pl": ({}, {"model": "3pl"}),
    "3pl-fixed-chance": ({}, {"model": "3pl", "chance": 0.2, "fix_chance": True}),
    "pcm": ({"partial_credit_items": 4}, {"model": "rasch"}),
    "gpcm": ({"partial_credit_items": 12, "categories": 4}, {"model": "gpcm", "priors": "weak"}),
    "3pl-gpcm": ({"partial_credit_items": 4}, {"model": "3pl/gpcm"}),
    "two-traits": ({"traits": 2}, {"model": "2pl"}),
    "cross-loadings": ({"traits": 2, "cross_loading_items": 2}, {"model": "2pl", "priors": "weak"}),
    "groups": ({"focal_share": 0.4, "ability_gap": -0.5}, {"model": "2pl", "groups": True}),
    "weights": ({"selection_bias": 0.3}, {"model": "2pl", "weights": True}),
    "anchors": ({}, {"model": "2pl", "anchors": ANCHORS}),
    "booklets": ({"items": 18, "items_per_person": 12, "booklets": 3}, {"model": "2pl"}),
}

GENERATOR_SETTINGS = {
    "default": {},
    "propensity": {"guess_counts": "propensity", "guess_items": "hardest"},
    "rasch": {"guess_counts": "rasch", "guess_items": "last", "missed_flag_rate": 0.1},
    "omissions": {"omit": True, "guess_items": "random"},
    "keep-effortful": {"keep_effortful": True, "false_flag_rate": 0.02},
    "traits": {"traits": 3, "cross_loading_items": 2, "partial_credit_items": 3, "categories": 5},
    "groups": {"focal_share": 0.5, "ability_gap": -0.4, "selection_bias": 0.5},
    "booklets": {"items_per_person": 6, "booklets": 4},
    "item-bank": {"item_bank": {"a": [1.0, 0.7, 1.4], "b": [-1.0, 0.0, 0.5], "c": [0.0, 0.2, 0.1]}},
}


def simulate_sample(**settings):
    defaults = {"persons": 600, "items": 12, "min_slope": 0.9, "guess_counts": "rasch", "guess_rate": 0.3}
    return rg.simulate(seed=3, **defaults | {"disengaged_share": 0.6} | settings)


def fit_model(model_name, approach):
    settings, arguments = MODELS[model_name]
    sample = simulate_sample(**settings)
    flags = None if approach == "mixture" else sample.flags
    traits = sample.traits if "traits" in settings else None
    return sample, rg.fit(sample.data, flags=flags, approach=approach, traits=traits, **arguments)


def compute_fit_outputs(model_name, approach):
    sample, fit = fit_model(model_name, approach)
    attributes = ("items", "latent", "groups", "latent_mean", "latent_cov", "log_likelihood", "bic")
    outputs = {name: getattr(fit, name) for name in (*attributes, "n_parameters", "converged")}
    outputs |= {method: fit.scores(method) for method in SCORE_METHODS}
    outputs |= {"item_fit": fit.item_fit(), "person_fit": fit.person_fit()}
    outputs["information"] = fit.information([-1.0, 0.0, 2.0])
    plausible_values = fit.plausible_values(m=2, seed=1)
    outputs |= {"draws": next(iter(plausible_values)), "means": plausible_values.means}
    if approach == "mixture":
        outputs["guesses"] = fit.guesses
    else:
        outputs["calibration_likelihood"] = fit.calibration.log_likelihood(sample.data, sample.flags)
    return outputs


def compute_checksum(values):
    return str(zlib.crc32(np.nan_to_num(np.asarray(values, dtype=float), nan=-1).tobytes()))


def compute_sample_outputs(name):
    settings = GENERATOR_SETTINGS[name]
    size = {"persons": 200} if "item_bank" in settings else {"persons": 200, "items": 12}
    sample = rg.simulate(seed=7, replication=2, **size, **settings)
    return {
        "truth": sample.truth,
        "items": sample.items,
        "responses": compute_checksum(sample.data.responses),
        "times": compute_checksum(sample.data.times),
        "flags": compute_checksum(sample.flags.matrix),
    }


def compute_flag_outputs(method):
    data = simulate_sample().data
    flags = rg.flag(data, method)
    return {
        "items": flags.items,
        "persons": flags.persons,
        "status": rg.check(data, flags).status,
        "statistics": rg.item_statistics(data, flags),
    }


def compute_scoring_outputs(approach):
    data = simulate_sample(focal_share=0.4, partial_credit_items=2).data
    # The recording used the default flags, for which "auto" in 0.3.0 selected NT20.
    flags = None if approach == "mixture" else rg.flag(data, "nt20")
    # 0.3.0 withheld no scores.
    result = rg.score(data, flags, approach=approach, min_effort=0)
    return {name: getattr(result, name) for name in ("scores", "items", "groups", "sensitivity")}


def compute_reliability_outputs():
    sample, fit = fit_model("3pl-gpcm", "effort-moderated")
    rasch, gpcm = (rg.fit(sample.data, model, sample.flags) for model in ("rasch", "gpcm"))
    return {
        "omega": rg.omega(fit.data).estimate,
        "alpha": rg.alpha(fit.data).estimate,
        "likelihood_ratio": rg.likelihood_ratio(rasch, gpcm).statistic,
    }


def compute_missing_data_outputs():
    table = generate(seed=1).table.select("condition", "form", "^i[0-6][15]$", "^effort.$")
    long_form = table.filter(condition="long")
    estimates = rg.fiml(long_form, items="effort*")
    comparison = rg.compare_forms(table, scales={"effort": "effort*"}, m=4, seed=1)
    pooled = rg.pool([48.2, 47.9, 48.4], [0.064, 0.066, 0.063], df_complete=1026)
    return {
        "assignment": rg.design("bib", items=21).assign(20, seed=1),
        "imputation": rg.impute(table, m=2, burn_in=20, seed=1)[1].filter(condition="short"),
        "fiml_mean": estimates.mean,
        "fiml_se_cov": estimates.se_cov,
        "pooled": [pooled.estimate, pooled.se, pooled.df, pooled.fmi],
        "differences": comparison.differences,
        "reliability": comparison.reliability,
        "dif": rg.dif(table, "condition", items="i*", m=4, seed=1).items,
    }


CASES = {
    **{f"fit/{m}/{a}": partial(compute_fit_outputs, m, a) for m in MODELS for a in APPROACHES},
    **{f"simulate/{name}": partial(compute_sample_outputs, name) for name in GENERATOR_SETTINGS},
    **{
        f"flag/{m}": partial(compute_flag_outputs, m) for m in ("auto", "nt20", "cump", "antimode", "mixture")
    },
    **{f"score/{approach}": partial(compute_scoring_outputs, approach) for approach in APPROACHES},
    "reliability": compute_reliability_outputs,
    "missing-data": compute_missing_data_outputs,
}


def flatten_outputs(outputs):
    """Maps each output, or each column of a table, to its leading values: floats if numeric, else strings."""
    columns = {}
    for name, output in outputs.items():
        if isinstance(output, pl.DataFrame):
            columns |= {f"{name}.{column.name}": column for column in output}
        elif output is not None:
            columns[name] = pl.Series(np.ravel(output))
    return {
        name: column.head(RECORDED_ROW_COUNT)
        .cast(pl.Float64 if column.dtype.is_numeric() else pl.String)
        .to_list()
        for name, column in columns.items()
    }
