//! The data of a model, and its partition by group and item set.

use crate::parameters::model::Model;
use crate::responses::Responses;

/// The caller's data, with the same persons in every field.
#[derive(Clone)]
pub struct ModelData<'a> {
    /// One matrix per measurement model.
    pub responses: Vec<&'a Responses>,
    /// Each person's group index; `None` if there is one group.
    pub group_indices: Option<&'a [i64]>,
    pub weights: Option<&'a [f64]>,
    /// For the time mixture, the item-centered log time of each observed response of the first matrix.
    pub centered_log_times: Option<&'a [f64]>,
}

/// The data of the persons sampled from one population.
pub struct Group<'a> {
    /// One response matrix per item set.
    pub responses: Vec<&'a Responses>,
    /// For the time mixture: per item set, the item-centered log time of each observed response.
    pub centered_log_times: Vec<&'a [f64]>,
    pub weights: Option<&'a [f64]>,
}

/// One group's subsets of the data. `None` or an empty vector means that the subset is the whole,
/// which is borrowed instead of copied.
struct GroupSubset {
    person_indices: Option<Vec<u32>>,
    responses: Vec<Option<Responses>>,
    centered_log_times: Vec<Vec<f64>>,
    weights: Option<Vec<f64>>,
}

/// The subsets of a [`ModelData`] by group and item set. Methods must receive the model and data that
/// it was built from, except that they may omit the weights.
pub struct Partition {
    groups: Vec<GroupSubset>,
}

impl Partition {
    pub fn new(model: &Model, data: &ModelData, group_count: usize) -> Self {
        let mut members = vec![(group_count > 1).then(Vec::new); group_count];
        for (person, &group) in data.group_indices.into_iter().flatten().enumerate() {
            members[group as usize].iter_mut().for_each(|members| members.push(person as u32));
        }
        let is_split = group_count > 1 || model.item_sets[0].source_columns.is_some();
        let mut groups: Vec<GroupSubset> = (members.into_iter())
            .map(|person_indices| GroupSubset {
                weights: (person_indices.as_ref().zip(data.weights)).map(|(persons, weights)| {
                    persons.iter().map(|&person| weights[person as usize]).collect()
                }),
                person_indices,
                responses: Vec::new(),
                centered_log_times: Vec::new(),
            })
            .collect();
        for item_set in &model.item_sets {
            let source = data.responses[item_set.measurement_index];
            let mut selected = item_set.source_columns.as_ref().map(|columns| source.select_items(columns));
            for group in &mut groups {
                group.responses.push(match &group.person_indices {
                    Some(persons) => Some(selected.as_ref().unwrap_or(source).select_persons(persons)),
                    None => selected.take(),
                });
                if is_split && item_set.measurement_index == 0 && data.centered_log_times.is_some() {
                    group.centered_log_times.push(Vec::new());
                }
            }
        }
        if let Some(times) = data.centered_log_times.filter(|_| is_split) {
            visit_responses(model, data, |response, group, set| {
                groups[group].centered_log_times[set].push(times[response])
            });
        }
        Self { groups }
    }

    pub fn borrow_groups<'a>(&'a self, model: &Model, data: &ModelData<'a>) -> Vec<Group<'a>> {
        let borrow_group = |subset: &'a GroupSubset| Group {
            responses: (subset.responses.iter().zip(&model.item_sets))
                .map(|(copy, item_set)| copy.as_ref().unwrap_or(data.responses[item_set.measurement_index]))
                .collect(),
            centered_log_times: match &subset.centered_log_times[..] {
                [] => data.centered_log_times.into_iter().collect(),
                copies => copies.iter().map(Vec::as_slice).collect(),
            },
            weights: data.weights.map(|weights| subset.weights.as_deref().unwrap_or(weights)),
        };
        self.groups.iter().map(borrow_group).collect()
    }

    /// Merges per-group results with `width` values per person into the person order of the data.
    pub fn merge_persons<T: Copy>(&self, mut results: Vec<Vec<T>>, width: usize) -> Vec<T> {
        if results.len() == 1 {
            return results.swap_remove(0);
        }
        let mut merged = results.concat();
        for (subset, values) in self.groups.iter().zip(&results) {
            for (&person, values) in subset.person_indices.iter().flatten().zip(values.chunks_exact(width)) {
                merged[person as usize * width..][..width].copy_from_slice(values);
            }
        }
        merged
    }
}

/// Merges one value per observed response, by group and item set, into the response order of the first
/// matrix. Responses that belong to no item set get 0.
pub fn merge_responses(model: &Model, data: &ModelData, results: &[Vec<Vec<f64>>]) -> Vec<f64> {
    let mut merged = vec![0.0; data.responses[0].observed_count()];
    let mut values: Vec<Vec<_>> =
        results.iter().map(|sets| sets.iter().map(|values| values.iter()).collect()).collect();
    visit_responses(model, data, |response, group, set| {
        merged[response] = *values[group][set].next().expect("one value per observed response")
    });
    merged
}

/// Calls `visit` with the index, group and item set of each response of the first matrix that has a set.
fn visit_responses(model: &Model, data: &ModelData, mut visit: impl FnMut(usize, usize, usize)) {
    let responses = data.responses[0];
    let mut set_by_column = vec![None; responses.item_count()];
    for (set, item_set) in model.item_sets.iter().enumerate().filter(|(_, set)| set.measurement_index == 0) {
        match &item_set.source_columns {
            Some(columns) => columns.iter().for_each(|&column| set_by_column[column as usize] = Some(set)),
            None => set_by_column.fill(Some(set)),
        }
    }
    let mut response = 0;
    for person in 0..responses.person_count() {
        let group = data.group_indices.map_or(0, |indices| indices[person] as usize);
        responses.iter_cells(person).for_each(|(column, _)| {
            set_by_column[column].into_iter().for_each(|set| visit(response, group, set));
            response += 1;
        });
    }
}
