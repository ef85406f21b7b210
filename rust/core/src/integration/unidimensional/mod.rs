//! Quadrature over one *focal* trait, with a prior for each class of persons.
//!
//! A model may also have an *auxiliary* item set on a second trait, if its sum score is a sufficient
//! statistic. Persons with equal statistics form a class, for which the second trait is integrated out once.

mod auxiliary_information;
pub(crate) mod class_priors;
pub(crate) mod classes;
pub(crate) mod coarse_grid;
mod e_step;
mod information;
pub(super) mod integrator;
mod pairs;
