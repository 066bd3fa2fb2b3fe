//! The short text that a probe keeps from one check to the next.

use std::sync::LazyLock;

type Read = Box<dyn FnOnce() -> Option<String> + Send>;

/// Most probes never ask for theirs, so it is read only when one does.
pub(crate) struct Memo {
    kept: LazyLock<Option<String>, Read>,
    written: Option<String>,
}

impl Memo {
    pub(crate) fn new(read: impl FnOnce() -> Option<String> + Send + 'static) -> Self {
        Self { kept: LazyLock::new(Box::new(read)), written: None }
    }

    /// What the probe wrote, unless that is what was kept.
    pub(crate) fn change(&self) -> Option<&String> {
        self.written.as_ref().filter(|&text| self.kept.as_ref() != Some(text))
    }

    pub(super) fn get(&self) -> Option<String> {
        self.written.clone().or_else(|| self.kept.clone())
    }

    pub(super) fn set(&mut self, text: String) {
        self.written = Some(text);
    }
}

impl Default for Memo {
    fn default() -> Self {
        Self::new(|| None)
    }
}
