//! Small models with random data, for the tests of estimation and integration.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::items::registry::ItemFamily;
use crate::parameters::defaults::{build_item_row, list_latent_rows, list_process_rows};
use crate::parameters::model::ParameterRole;
use crate::parameters::partition::ModelData;
use crate::parameters::prior::Prior;
use crate::parameters::specification::{ItemSpec, MeasurementModel, ModelSpec};
use crate::parameters::table::{Parameter, ParameterKind};
use crate::process::registry::Process;
use crate::responses::{MemoryOrder, Responses};

#[derive(Clone, Copy, PartialEq)]
pub enum ItemType {
    Rasch,
    TwoPl,
    ThreePl,
    Graded,
    /// A 2PL whose slopes and first intercept are equal to those of the other such items.
    Tied,
}

const PERSON_COUNT: usize = 70;
const NAN: f64 = f64::NAN;
/// The type and category count of each item.
pub const MIXED_ITEMS: &[(ItemType, usize)] = &[
    (ItemType::ThreePl, 2),
    (ItemType::TwoPl, 4),
    (ItemType::Rasch, 2),
    (ItemType::TwoPl, 2),
    (ItemType::Rasch, 3),
    (ItemType::ThreePl, 2),
];
pub const GRADED_ITEMS: &[(ItemType, usize)] =
    &[(ItemType::Graded, 4), (ItemType::TwoPl, 3), (ItemType::Graded, 3)];
pub const RASCH_ITEMS: &[(ItemType, usize)] = &[(ItemType::Rasch, 2); 5];

/// The trait indices and the items of each item set.
pub type ItemSets<'a> = &'a [(&'a [usize], &'a [(ItemType, usize)])];

fn build_measurement_model(item_sets: ItemSets) -> MeasurementModel {
    let trait_count = item_sets.iter().flat_map(|(traits, _)| *traits).max().unwrap() + 1;
    let mut model = MeasurementModel { trait_count, items: Vec::new(), parameters: Vec::new() };
    for (traits, items) in item_sets {
        for &(item_type, category_count) in *items {
            let family = match (item_type, category_count) {
                (_, 2) => ItemFamily::Dichotomous,
                (ItemType::Graded, _) => ItemFamily::Graded,
                _ => ItemFamily::PartialCredit,
            };
            let item = ItemSpec { family, min_score: 0, category_count, guess_probability: 0.25 };
            let kinds = (traits.iter().map(|&t| ParameterKind::Slope(t)))
                .chain((1..category_count).map(ParameterKind::Intercept))
                .chain((item_type == ItemType::ThreePl).then_some(ParameterKind::LowerAsymptote));
            let rows = kinds.map(|kind| build_item_row(model.items.len(), &item, kind));
            model.parameters.extend(rows.map(|row| match (row.kind, item_type) {
                (ParameterKind::Slope(t), ItemType::Rasch) => {
                    Parameter { value: 1.0, is_free: false, equality_class: Some(t), ..row }
                }
                (ParameterKind::Slope(t), ItemType::Tied) => {
                    Parameter { equality_class: Some(10 + t), ..row }
                }
                (ParameterKind::Intercept(1), ItemType::Tied) => {
                    Parameter { equality_class: Some(20), ..row }
                }
                (ParameterKind::Intercept(k), ItemType::Graded) => {
                    Parameter { value: 1.5 - 0.8 * k as f64, ..row }
                }
                (ParameterKind::LowerAsymptote, _) => Parameter { prior: Prior::Beta(5.0, 17.0), ..row },
                _ => Parameter { prior: Prior::Normal(0.5, 2.0), ..row },
            }));
            model.items.push(item);
        }
    }
    model
}

pub struct Fixture {
    pub spec: ModelSpec,
    responses: Responses,
    group_indices: Vec<i64>,
    weights: Option<Vec<f64>>,
    centered_log_times: Option<Vec<f64>>,
}

impl Fixture {
    pub fn new(item_sets: ItemSets, group_count: usize, is_weighted: bool, is_mixture: bool) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let measurement_model = build_measurement_model(item_sets);
        let (person_count, items) = (group_count * PERSON_COUNT, &measurement_model.items);
        let draw_score = |k: usize| {
            let category_count = items[k % items.len()].category_count;
            if rng.random_bool(0.2) { NAN } else { rng.random_range(0..category_count) as f64 }
        };
        let scores: Vec<f64> = (0..person_count * items.len()).map(draw_score).collect();
        let responses =
            Responses::from_dense(&scores, [person_count, items.len()], MemoryOrder::ByPerson, 3).unwrap();
        let centered_log_times: Vec<f64> = (0..responses.observed_count())
            .map(|k| if k % 9 == 0 { NAN } else { rng.random_range(-3.0..1.0) })
            .collect();
        let group_indices: Vec<i64> = (0..person_count).map(|k| (k % group_count) as i64).collect();
        let weights: Vec<f64> = (0..person_count).map(|k| 0.5 * (k % 5) as f64).collect();
        let process = if is_mixture { Process::TimeMixture } else { Process::Independent };
        let mut latent_parameters = list_latent_rows(measurement_model.trait_count, group_count);
        // The variances of the first trait are equal in all groups but the first.
        for row in latent_parameters.iter_mut().filter(|row| row.kind == ParameterKind::Variance(0)).skip(1) {
            row.equality_class = Some(0);
        }
        let spec = ModelSpec {
            measurement_models: vec![measurement_model],
            group_count,
            latent_parameters,
            process,
            process_parameters: list_process_rows(process),
        };
        Self {
            spec,
            responses,
            group_indices,
            weights: is_weighted.then_some(weights),
            centered_log_times: is_mixture.then_some(centered_log_times),
        }
    }

    pub fn borrow_data(&self) -> ModelData<'_> {
        ModelData {
            responses: vec![&self.responses],
            group_indices: Some(&self.group_indices),
            weights: self.weights.as_deref(),
            centered_log_times: self.centered_log_times.as_deref(),
        }
    }
}

/// Replaces each NaN in `specified` with a random value that suits its role.
pub fn draw_parameters(roles: &[ParameterRole], specified: &[f64]) -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let draw_parameter = |(role, specified): (&ParameterRole, &f64)| match role {
        _ if !specified.is_nan() => *specified,
        ParameterRole::Slope(_) | ParameterRole::Sd(_) => rng.random_range(0.6..1.3),
        ParameterRole::LowerAsymptote => rng.random_range(0.1..0.3),
        ParameterRole::Process(parameter) if parameter.name == "gamma" => 3.0,
        ParameterRole::Process(_) => -1.2,
        _ => rng.random_range(-0.5..0.5),
    };
    roles.iter().zip(specified).map(draw_parameter).collect()
}
