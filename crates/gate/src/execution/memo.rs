//! Remembers what slow work gave. Whoever asks for work that is under way waits for it, and does not start it again.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::OnceCell;

use crate::error::Result;

pub(crate) struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// If the work fails or is dropped, the next caller does its own.
    pub async fn get_or(&self, key: K, work: impl Future<Output = Result<V>>) -> Result<V> {
        let cell = Arc::clone(lock(&self.0).entry(key).or_default());
        cell.get_or_try_init(|| work).await.cloned()
    }

    pub fn get(&self, key: &K) -> Option<V> {
        lock(&self.0).get(key)?.get().cloned()
    }

    pub fn insert(&self, key: K, value: V) {
        lock(&self.0).insert(key, Arc::new(OnceCell::from(value)));
    }

    pub fn remove(&self, key: &K) {
        lock(&self.0).remove(key);
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
