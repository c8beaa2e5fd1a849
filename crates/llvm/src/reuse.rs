//! What one compilation leaves for the next: code generators, and the objects that they made.
//!
//! Setting up a generator costs more than a small kernel does, and small programs share most of
//! their code. An object is found by its whole text, so a hit is exactly what LLVM would return.

use std::collections::HashMap;
use std::mem;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use downhaul_target::Target;

use crate::Error;
use crate::api::Api;
use crate::generator::{Effort, Generator, Output};

/// The most text and code in each of the two generations of objects.
const GENERATION_BYTES: usize = 8 << 20;

static IDLE: Mutex<Vec<Generator>> = Mutex::new(Vec::new());
static OBJECTS: LazyLock<Mutex<Objects>> = LazyLock::new(Mutex::default);

/// A generator that no other thread is using.
pub fn generator(api: &'static Api, target: Target, effort: Effort) -> Result<Generator, Error> {
    let fits = |generator: &mut Generator| (generator.target, generator.effort) == (target, effort);
    let idle = lock(&IDLE).extract_if(.., fits).next();
    idle.map_or_else(|| Generator::new(api, target, effort), Ok)
}

pub fn keep(generator: Generator) {
    lock(&IDLE).push(generator);
}

/// The object for `text`, compiled now unless it was recently. The generator is kept.
pub fn object(generator: Generator, text: String) -> Result<Vec<u8>, Error> {
    let key = (generator.target, generator.effort, text);
    let known = lock(&OBJECTS).take(&key);
    let (generator, object) = match known {
        Some(object) => (generator, object),
        None => generator.compile(key.2.clone(), Output::Object)?,
    };
    keep(generator);
    lock(&OBJECTS).put(key, &object);
    Ok(object)
}

type Key = (Target, Effort, String);

/// An object that goes unused for a whole generation is forgotten.
#[derive(Default)]
struct Objects {
    young: HashMap<Key, Vec<u8>>,
    old: HashMap<Key, Vec<u8>>,
    young_bytes: usize,
}

impl Objects {
    fn take(&mut self, key: &Key) -> Option<Vec<u8>> {
        self.young.get(key).cloned().or_else(|| self.old.remove(key))
    }

    fn put(&mut self, key: Key, object: &[u8]) {
        let bytes = key.2.capacity() + object.len();
        if bytes > GENERATION_BYTES || self.young.contains_key(&key) {
            return;
        }
        if self.young_bytes + bytes > GENERATION_BYTES {
            (self.old, self.young_bytes) = (mem::take(&mut self.young), 0);
        }
        self.young_bytes += bytes;
        self.young.insert(key, object.to_vec());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_recent_objects_are_kept() {
        let key = |number: u8| (Target::host(), Effort::Full, number.to_string());
        let mut objects = Objects::default();
        for number in 0..5 {
            objects.put(key(number), &vec![number; GENERATION_BYTES / 3]);
        }
        let kept = (0..5).map(|number| objects.take(&key(number)).map(|object| object[0]));
        assert_eq!(kept.collect::<Vec<_>>(), [None, None, Some(2), Some(3), Some(4)]);
    }
}
