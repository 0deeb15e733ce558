//! Work that several job slots may need, done once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub struct Memo<T>(Mutex<HashMap<String, Arc<Mutex<Option<T>>>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    /// Others who ask for the same key wait for `make`. An error is not kept.
    pub fn get<E>(&self, key: String, make: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let slot = self.0.lock().entry(key).or_default().clone();
        let mut slot = slot.lock();
        let value = slot.take().map_or_else(make, Ok)?;
        Ok(slot.insert(value).clone())
    }

    pub fn once(&self, key: String, make: impl FnOnce() -> T) -> T {
        self.get(key, || Ok::<_, std::convert::Infallible>(make())).unwrap_or_else(|never| match never {})
    }
}
