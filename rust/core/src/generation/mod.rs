//! Simulated test data with rapid guessing, after Rios and Deng.

mod engagement;
mod forms;
mod guessing;
mod interrupt;
mod items;
mod persons;
mod stream;
mod times;

use rand::RngExt;

pub use self::forms::Design;
pub use self::guessing::{CountModel, GuessOrder, GuessingModel};
pub use self::items::{ItemDistribution, ItemSource};
pub use self::persons::{Group, Persons, Population};
pub use self::times::TimeModel;
use crate::generation::guessing::DisengagedGroup;
use crate::generation::interrupt::InterruptPoller;
use crate::generation::stream::{Purpose, create_stream};
use crate::items::item::ItemParameters;
use crate::responses::{MISSING, Responses};
use crate::runtime::Runtime;
use crate::{Result, memory};

/// The response recorded in a guessed cell.
#[derive(Clone, Copy)]
pub enum GuessOutcome {
    /// Correct with this probability on a dichotomous item, and 0 on a polytomous item.
    Chance(f64),
    Effortful,
    Omitted,
}

pub struct Settings {
    pub item_source: ItemSource,
    pub population: Population,
    pub design: Design,
    pub guessing: GuessingModel,
    pub guess_outcome: GuessOutcome,
    /// The probability that a guess is not flagged.
    pub missed_flag_rate: f64,
    /// The probability that an effortful response is flagged.
    pub false_flag_rate: f64,
}

pub struct SimulatedSample {
    pub items: Vec<ItemParameters>,
    pub persons: Persons,
    /// The responses before guessing was added.
    pub effortful: Responses,
    pub responses: Responses,
    pub guessed: Responses,
    /// The observed flags; `None` if `missed_flag_rate` and `false_flag_rate` are both 0.
    pub flags: Option<Responses>,
}

pub fn simulate_sample(settings: &Settings, key: [u8; 32], runtime: Runtime) -> Result<SimulatedSample> {
    let (population, poller) = (&settings.population, &mut InterruptPoller::new(runtime));
    let items =
        settings.item_source.generate_items(population.trait_count, &mut create_stream(key, Purpose::Items));
    let person_count: usize = population.groups.iter().map(|group| group.person_count).sum();
    let bytes = person_count * settings.design.estimate_bytes_per_person(items.len());
    memory::ensure_available(bytes, "The simulated sample", "Reduce the number of persons per sample.")?;
    let mut persons = population.draw_persons(&mut create_stream(key, Purpose::Persons), poller)?;
    let difficulties: Vec<f64> = items.iter().map(ItemParameters::compute_location).collect();
    if settings.guessing.count_model == CountModel::Engagement {
        let (item_logits, stream) =
            (settings.guessing.compute_item_logits(&difficulties), &mut create_stream(key, Purpose::Classes));
        engagement::assign_classes(population, &item_logits, &mut persons, stream, poller)?;
    }
    let forms = settings.design.assemble_forms(persons.propensities.len(), items.len(), key, poller)?;

    let mut cells = items::draw_responses(
        &items,
        &persons.abilities,
        &forms,
        create_stream(key, Purpose::Responses),
        poller,
    )?;
    let effortful = forms.pack_responses(&cells, poller)?;

    let (mut guess_mask, mut first_person) = (poller.allocate_zeros(cells.len())?, 0);
    let (mut flag_stream, mut guess_stream) =
        (create_stream(key, Purpose::Flags), create_stream(key, Purpose::Guesses));
    let mut indices = vec![0; forms.length];
    for group in &population.groups {
        let propensities = &persons.propensities[first_person..][..group.disengaged_count];
        let disengaged_group =
            DisengagedGroup { first_person, propensities, guess_rate: group.guess_rate, forms: &forms };
        let rows = &mut guess_mask[first_person * forms.length..];
        settings.guessing.flag_guesses(&disengaged_group, &difficulties, &mut flag_stream, rows, poller)?;
        for person in first_person..first_person + group.disengaged_count {
            poller.record_progress(forms.length)?;
            let (form, start) = (forms.get_form(person), person * forms.length);
            for &index in find_flagged_indices(&guess_mask[start..][..forms.length], &mut indices) {
                cells[start + index] = match settings.guess_outcome {
                    GuessOutcome::Chance(chance) => {
                        let is_dichotomous = items[form[index] as usize].category_count() == 2;
                        u8::from(is_dichotomous && guess_stream.random::<f64>() < chance)
                    }
                    GuessOutcome::Effortful => cells[start + index],
                    GuessOutcome::Omitted => MISSING,
                };
            }
        }
        first_person += group.person_count;
    }
    let (responses, guessed) =
        (forms.pack_responses(&cells, poller)?, forms.pack_responses(&guess_mask, poller)?);

    let (error_rates, mut flags) = ([settings.false_flag_rate, settings.missed_flag_rate], None);
    if error_rates != [0.0; 2] {
        let mut stream = create_stream(key, Purpose::FlagErrors);
        for flag in &mut guess_mask {
            poller.record_progress(1)?;
            *flag ^= u8::from(stream.random::<f64>() < error_rates[usize::from(*flag)]);
        }
        flags = Some(forms.pack_responses(&guess_mask, poller)?);
    }
    Ok(SimulatedSample { items, persons, effortful, responses, guessed, flags })
}

/// The indices of the ones in `guess_mask`. The loop is branchless, as the branch would be unpredictable.
fn find_flagged_indices<'a>(guess_mask: &[u8], indices: &'a mut [usize]) -> &'a [usize] {
    let mut count = 0;
    for (index, &flag) in guess_mask.iter().enumerate() {
        indices[count] = index;
        count += usize::from(flag);
    }
    &indices[..count]
}
