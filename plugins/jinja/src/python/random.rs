//! Python's `random.Random`. A seed gives the numbers that it gives in Ansible, so seeded values survive a move.

use minijinja::Value;
use sha2::{Digest, Sha512};

use crate::error::{Result, fail};
use crate::python::types::Python;
use crate::templar::Templar;

const WORDS: usize = 624;

pub(crate) enum Random {
    Host(Templar),
    /// The Mersenne Twister's state, and the index of its next word.
    Seeded(Vec<u32>, usize),
}

impl Random {
    pub fn new(seed: &Value) -> Result<Random> {
        if seed.is_absent() {
            return Ok(Random::Host(Templar::active()?));
        }
        let mut bytes = match seed.as_str() {
            Some(text) => [text.as_bytes(), &Sha512::digest(text)].concat(),
            None => seed.whole()?.unsigned_abs().to_be_bytes().to_vec(),
        };
        bytes.reverse();
        let mut key: Vec<u32> =
            bytes.chunks(4).map(|word| word.iter().rev().fold(0, |sum, byte| sum << 8 | u32::from(*byte))).collect();
        while key.len() > 1 && key.last() == Some(&0) {
            key.pop();
        }
        Ok(Random::Seeded(initial_state(&key), 0))
    }

    fn word(&mut self) -> u32 {
        let (state, index) = match self {
            Random::Host(templar) => return templar.host().random() as u32,
            Random::Seeded(state, index) => (state, index),
        };
        let mixed = (state[*index] & 0x8000_0000) | (state[(*index + 1) % WORDS] & 0x7fff_ffff);
        let mut word = state[(*index + 397) % WORDS] ^ (mixed >> 1) ^ ((mixed & 1) * 0x9908_b0df);
        state[*index] = word;
        *index = (*index + 1) % WORDS;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    /// A number from 0 up to, but not including, `limit`.
    pub fn below(&mut self, limit: i128) -> Result<i128> {
        if limit <= 0 {
            fail!("there is nothing to choose from");
        }
        let bits = limit.ilog2() + 1;
        // A draw is below the limit at least half of the time, unless the host's bits are not random.
        for _ in 0..200 {
            let number = (0..bits)
                .step_by(32)
                .fold(0, |sum, low| sum | i128::from(self.word() >> (low + 32).saturating_sub(bits)) << low);
            if number < limit {
                return Ok(number);
            }
        }
        fail!("the source of random numbers repeats itself")
    }

    pub fn choose<T: Clone>(&mut self, items: &[T]) -> Result<T> {
        Ok(items[self.below(items.len() as i128)? as usize].clone())
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) -> Result<()> {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last as i128 + 1)? as usize);
        }
        Ok(())
    }
}

fn initial_state(key: &[u32]) -> Vec<u32> {
    let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
    let mut state = vec![19_650_218_u32; WORDS];
    for index in 1..WORDS {
        state[index] = spread(state[index - 1], 1_812_433_253).wrapping_add(index as u32);
    }
    let (keyed, mut index) = (WORDS.max(key.len()), 1);
    for step in 0..keyed + WORDS - 1 {
        state[index] = if step < keyed {
            let part = step % key.len();
            (state[index] ^ spread(state[index - 1], 1_664_525)).wrapping_add(key[part]).wrapping_add(part as u32)
        } else {
            (state[index] ^ spread(state[index - 1], 1_566_083_941)).wrapping_sub(index as u32)
        };
        index += 1;
        if index == WORDS {
            (state[0], index) = (state[WORDS - 1], 1);
        }
    }
    state[0] = 0x8000_0000;
    state
}
