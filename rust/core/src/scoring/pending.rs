//! Scores a subset of the persons of a unidimensional problem, chunk by chunk.

use crate::Result;
use crate::integration::unidimensional::classes::{Chunk, PersonClasses};
use crate::runtime::Runtime;
use crate::scoring::score::{Score, Status};

/// Writes the scores of the `pending` persons, which are in ascending order. `score_chunk` returns those of
/// the given persons in one chunk. Appends the persons whose status is not `Ok` to `deferred`.
pub fn score_pending_persons(
    classes: &PersonClasses,
    scores: &mut [Score],
    pending: &[usize],
    deferred: &mut Vec<usize>,
    runtime: Runtime,
    score_chunk: &(dyn Fn(&Chunk, &[usize]) -> Vec<Score> + Sync),
) -> Result<()> {
    let find_position = |person: usize| pending.partition_point(|&other| other < person);
    let tasks: Vec<(&Chunk, &[usize])> = (classes.chunks.iter())
        .map(|chunk| (chunk, &pending[find_position(chunk.persons.start)..find_position(chunk.persons.end)]))
        .filter(|(_, persons)| !persons.is_empty())
        .collect();
    let mut persons = pending.iter();
    let store_scores = |chunk_scores: Vec<Score>| {
        for (score, &person) in chunk_scores.into_iter().zip(&mut persons) {
            scores[person] = score;
            if score.status != Status::Ok {
                deferred.push(person);
            }
        }
    };
    runtime.map_tasks(&tasks, |(chunk, persons)| score_chunk(chunk, persons), store_scores)
}
