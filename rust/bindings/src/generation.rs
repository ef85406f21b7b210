//! Bindings for sample generation.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use rgfast_core::generation;
use rgfast_core::generation::{
    CountModel, Design, Group, GuessOrder, GuessOutcome, GuessingModel, ItemDistribution, ItemSource,
    Population, Settings, TimeModel,
};
use rgfast_core::items::item::ItemParameters;

use crate::items::parse_family;
use crate::responses::{Responses, build_matrix};
use crate::runtime::{parse_option, run_without_gil};

/// The attributes of `rgfast.generation.Settings` that the core reads, extracted by name.
#[derive(FromPyObject)]
pub struct SettingsInput {
    items: usize,
    min_slope: f64,
    max_slope: f64,
    min_asymptote: f64,
    max_asymptote: f64,
    mean_difficulty: f64,
    difficulty_sd: f64,
    traits: usize,
    trait_correlation: f64,
    cross_loading_items: usize,
    partial_credit_items: usize,
    categories: usize,
    #[pyo3(attribute("_polytomous_family"))]
    polytomous_family: String,
    items_per_person: usize,
    booklets: usize,
    selection_bias: f64,
    correlation: f64,
    guess_counts: String,
    guess_items: String,
    chance: f64,
    keep_effortful: bool,
    omit: bool,
    propensity_sd: f64,
    missed_flag_rate: f64,
    false_flag_rate: f64,
}

/// The fields of `rgfast.generation.item_bank.BankItem`.
#[derive(FromPyObject)]
pub struct BankItemInput {
    family: String,
    slope: f64,
    intercepts: Vec<f64>,
    lower_asymptote: f64,
}

/// The fields of `rgfast.generation.settings.GroupSpec`.
#[derive(FromPyObject)]
pub struct GroupInput {
    size: usize,
    mean: f64,
    sd: f64,
    disengaged_count: usize,
    guess_rate: f64,
}

#[derive(IntoPyObject)]
pub struct SimulationOutput<'py> {
    slopes: Bound<'py, PyArray2<f64>>,
    /// NaN above an item's maximum score.
    intercepts: Bound<'py, PyArray2<f64>>,
    lower_asymptotes: Bound<'py, PyArray1<f64>>,
    abilities: Vec<Bound<'py, PyArray1<f64>>>,
    weights: Option<Bound<'py, PyArray1<f64>>>,
    propensity: Bound<'py, PyArray1<f64>>,
    disengaged: Bound<'py, PyArray1<bool>>,
    effortful: Responses,
    responses: Responses,
    guessed: Responses,
    flags: Option<Responses>,
}

impl SettingsInput {
    fn to_settings(&self, groups: Vec<Group>, item_source: Option<ItemSource>) -> PyResult<Settings> {
        let count_models = [
            ("equal", CountModel::Equal),
            ("propensity", CountModel::Propensity),
            ("rasch", CountModel::Rasch),
            ("engagement", CountModel::Engagement),
        ];
        let guess_orders = [
            ("easiest", GuessOrder::Easiest),
            ("hardest", GuessOrder::Hardest),
            ("last", GuessOrder::Last),
            ("random", GuessOrder::Random),
        ];
        Ok(Settings {
            item_source: item_source.unwrap_or(ItemSource::Random(ItemDistribution {
                item_count: self.items,
                slope_range: [self.min_slope, self.max_slope],
                lower_asymptote_range: [self.min_asymptote, self.max_asymptote],
                mean_difficulty: self.mean_difficulty,
                difficulty_sd: self.difficulty_sd,
                cross_loading_count: self.cross_loading_items,
                polytomous_count: self.partial_credit_items,
                polytomous_family: parse_family(&self.polytomous_family)?,
                category_count: self.categories,
            })),
            population: Population {
                groups,
                trait_count: self.traits,
                trait_correlation: self.trait_correlation,
                propensity_correlation: self.correlation,
                propensity_sd: self.propensity_sd,
                selection_bias: self.selection_bias,
            },
            design: match (self.items_per_person, self.booklets) {
                (0, _) => Design::Complete,
                (length, 0) => Design::Random { length },
                (length, count) => Design::Booklets { length, count },
            },
            guessing: GuessingModel {
                count_model: parse_option(&self.guess_counts, &count_models)?,
                order: parse_option(&self.guess_items, &guess_orders)?,
            },
            guess_outcome: match (self.omit, self.keep_effortful) {
                (true, _) => GuessOutcome::Omitted,
                (_, true) => GuessOutcome::Effortful,
                _ => GuessOutcome::Chance(self.chance),
            },
            missed_flag_rate: self.missed_flag_rate,
            false_flag_rate: self.false_flag_rate,
        })
    }
}

#[pyfunction]
pub fn simulate_sample<'py>(
    py: Python<'py>,
    raw_settings: SettingsInput,
    groups: Vec<GroupInput>,
    item_bank: Option<Vec<BankItemInput>>,
    key: [u8; 32],
) -> PyResult<SimulationOutput<'py>> {
    let groups = groups.into_iter().map(|GroupInput { size, mean, sd, disengaged_count, guess_rate }| {
        Group { person_count: size, mean_ability: mean, ability_sd: sd, disengaged_count, guess_rate }
    });
    let build_item = |BankItemInput { family, slope, intercepts, lower_asymptote }| {
        Ok(ItemParameters::new(parse_family(&family)?, vec![slope], &intercepts, lower_asymptote))
    };
    let items = item_bank.map(|rows| rows.into_iter().map(build_item).collect::<PyResult<_>>());
    let item_source = items.transpose()?.map(ItemSource::Fixed);
    let settings = raw_settings.to_settings(groups.collect(), item_source)?;
    let sample = run_without_gil(py, 1, |runtime| generation::simulate_sample(&settings, key, runtime))?;
    let build_table = |get_row: fn(&ItemParameters) -> &[f64]| {
        let width = sample.items.iter().map(|item| get_row(item).len()).max().unwrap_or(0);
        let pad_row = |item| get_row(item).iter().copied().chain(std::iter::repeat(f64::NAN)).take(width);
        build_matrix(py, sample.items.iter().flat_map(pad_row).collect(), [sample.items.len(), width])
    };
    Ok(SimulationOutput {
        slopes: build_table(|item| &item.slopes)?,
        intercepts: build_table(ItemParameters::intercepts)?,
        lower_asymptotes: PyArray1::from_iter(py, sample.items.iter().map(ItemParameters::lower_asymptote)),
        abilities: sample.persons.abilities.into_iter().map(|theta| PyArray1::from_vec(py, theta)).collect(),
        weights: sample.persons.weights.map(|weights| PyArray1::from_vec(py, weights)),
        propensity: PyArray1::from_vec(py, sample.persons.propensities),
        disengaged: PyArray1::from_vec(py, sample.persons.disengaged_mask),
        effortful: Responses(sample.effortful),
        responses: Responses(sample.responses),
        guessed: Responses(sample.guessed),
        flags: sample.flags.map(Responses),
    })
}

/// The attributes of `rgfast.generation.Settings` that parameterize response times.
#[derive(FromPyObject)]
pub struct TimingInput {
    time_median: f64,
    time_item_sd: f64,
    speed_sd: f64,
    speed_correlation: f64,
    time_sd: f64,
    time_df: Option<u32>,
    time_skewness: f64,
    idle_rate: f64,
    time_limit: Option<f64>,
    guess_time_median: f64,
    guess_time_sd: f64,
    omit: bool,
}

#[pyfunction]
pub fn simulate_times<'py>(
    py: Python<'py>,
    raw_settings: TimingInput,
    guessed: &Responses,
    standardized_abilities: PyReadonlyArray1<'py, f64>,
    key: [u8; 32],
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let time_model = TimeModel {
        median: raw_settings.time_median,
        item_sd: raw_settings.time_item_sd,
        speed_sd: raw_settings.speed_sd,
        speed_correlation: raw_settings.speed_correlation,
        residual_sd: raw_settings.time_sd,
        residual_degrees_of_freedom: raw_settings.time_df,
        residual_skewness: raw_settings.time_skewness,
        idle_rate: raw_settings.idle_rate,
        time_limit: raw_settings.time_limit.unwrap_or(f64::INFINITY),
        guess_median: raw_settings.guess_time_median,
        guess_sd: raw_settings.guess_time_sd,
        omit_guesses: raw_settings.omit,
    };
    let abilities = standardized_abilities.as_slice()?;
    Ok(PyArray1::from_vec(
        py,
        run_without_gil(py, 1, |runtime| time_model.draw_times(&guessed.0, abilities, key, runtime))?,
    ))
}
