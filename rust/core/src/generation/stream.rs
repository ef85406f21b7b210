//! Independent random streams for the components of one sample.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

pub type Stream = Xoshiro256PlusPlus;

/// The component that a stream generates. Append new variants: the discriminant selects the stream.
#[derive(Clone, Copy)]
pub enum Purpose {
    Items,
    Persons,
    Responses,
    Flags,
    Guesses,
    Times,
    FlagErrors,
    Forms,
    Classes,
}

/// The stream for one purpose. `key` is a hash of everything that identifies the sample.
pub fn create_stream(key: [u8; 32], purpose: Purpose) -> Stream {
    let mut stream = Stream::from_seed(key);
    // Each jump skips 2^128 draws, so streams do not overlap.
    (0..purpose as usize).for_each(|_| stream.jump());
    stream
}
