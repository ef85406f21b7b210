"""The steps of a fit: recode the responses, specify the model, and estimate it."""

from dataclasses import replace

from rgfast.base.numeric import Floats
from rgfast.base.validation import validate_bool
from rgfast.data import ResponseData
from rgfast.data.dataset import Dataset
from rgfast.data.flags import to_flag_matrix
from rgfast.errors import InputError
from rgfast.guessing.approaches.base import ApproachEstimates, RecodedResponses
from rgfast.guessing.approaches.registry import create_approach, validate_trait_names
from rgfast.guessing.chance import complete_chance_levels
from rgfast.irt import slope_reversal
from rgfast.irt.ability_model import specify_ability_model
from rgfast.irt.arguments import get_polytomous_model, resolve_item_models, validate_min_scores
from rgfast.irt.estimation import EstimationOptions
from rgfast.irt.estimator import Estimator
from rgfast.irt.identification import validate_group_identification, validate_trait_identification
from rgfast.irt.measurement_model import MeasurementModel
from rgfast.irt.model_data import ModelData
from rgfast.irt.parameter_range import validate_anchor_scale
from rgfast.irt.populations import Grouping, build_grouping
from rgfast.irt.priors import Priors, is_automatic, resolve_priors
from rgfast.irt.specification import ModelSpec
from rgfast.models.fit_arguments import FitArguments
from rgfast.models.fitted_model import FittedModel
from rgfast.models.person_data import PersonData


def fit_model(arguments: FitArguments, person_data: PersonData, start: FittedModel | None) -> FittedModel:
    """Fit the model of `arguments`, whose data resolve to `person_data` and whose anchors are a table."""
    options = EstimationOptions.from_arguments(
        se=arguments.se,
        threads=arguments.threads,
        tolerance=arguments.tolerance,
        max_iterations=arguments.max_iterations,
        verify=arguments.verify,
    )
    data, labels, weights = person_data
    fix_chance = validate_bool("fix_chance", arguments.fix_chance)
    item_models = resolve_item_models(arguments.model, data, fix_chance)
    flags = None if arguments.flags is None else to_flag_matrix(arguments.flags, data)
    approach = create_approach(arguments.approach, flags, **arguments.get_approach_arguments())
    recoded, grouping = approach.apply(data, flags), build_grouping(labels, arguments.reference)
    estimator = Estimator(
        options,
        resolve_priors(arguments.priors, item_models),
        data.context.chance,
        validate_bool("correlated", arguments.correlated),
    )

    asymptotes = complete_chance_levels(data, None) if fix_chance else None
    ability = specify_ability_model(
        data,
        recoded.calibration_sample.responses,
        item_models,
        arguments.traits,
        asymptotes,
        arguments.anchors,
        get_polytomous_model(arguments.model),
    )
    if ability.trait_count > 1:
        validate_trait_names(ability.traits)
    if arguments.anchors is not None:
        validate_min_scores(ability.items, data, flags)
    validate_trait_identification(ability, estimator.correlated)
    spec, model_data = _specify_model(estimator, ability, recoded, grouping, weights)
    if start is not None:
        estimator = start.initialize_estimator(estimator, model_data.person_count)

    priors, estimates = estimator.priors, approach.estimate(estimator, spec, model_data, recoded)
    if arguments.anchors is not None:
        validate_anchor_scale(estimates.result)
    elif is_automatic(arguments.priors):
        priors, estimates = _correct_slope_reversal(estimator, spec, model_data, recoded, estimates)
    retained_arguments = arguments.copy_containers()._replace(
        data=arguments.data if isinstance(arguments.data, ResponseData | Dataset) else None,
        flags=arguments.flags if isinstance(arguments.flags, str) else flags,
    )
    return FittedModel(retained_arguments, priors, recoded, estimates)


def _specify_model(
    estimator: Estimator,
    ability: MeasurementModel,
    recoded: RecodedResponses,
    grouping: Grouping | None,
    weights: Floats | None,
) -> tuple[ModelSpec, ModelData]:
    """Extend `ability` by the approach, and restrict the groups and weights to its calibration sample."""
    responses, person_indices = recoded.calibration_sample
    data = ModelData(
        [responses],
        None if grouping is None else replace(grouping, codes=grouping.codes[person_indices]),
        None if weights is None else weights[person_indices],
    )
    measurement_models, data = recoded.approach.extend_model(ability, data, recoded)
    data = data.normalize_weights()
    if not data.has_response.any():
        raise InputError(
            f"No responses remain after approach='{recoded.approach.name}' is applied. "
            "Check the data and the flags."
        )
    validate_group_identification(ability, data)
    return estimator.specify_model(measurement_models, data), data


def _correct_slope_reversal(
    estimator: Estimator,
    spec: ModelSpec,
    data: ModelData,
    recoded: RecodedResponses,
    estimates: ApproachEstimates,
) -> tuple[Priors | None, ApproachEstimates]:
    """Return shrinkage priors and a refit if they correct reversed slopes, and otherwise the first fit."""
    if shrinkage_priors := slope_reversal.select_shrinkage_priors(estimates.result, estimator):
        refit = recoded.approach.estimate(estimator._replace(priors=shrinkage_priors), spec, data, recoded)
        if slope_reversal.is_reversal_corrected(
            estimates.result, refit.result, estimator.options.thread_count
        ):
            return shrinkage_priors, refit
    return estimator.priors, estimates
