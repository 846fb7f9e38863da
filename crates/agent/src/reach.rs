//! How far one agent reaches: what it may read, what it may run, and whom it may ask.

use std::pin::Pin;

use gate::Workbench;
use serde::Deserialize;

use crate::fence::Fence;
use crate::host::Halt;

/// Another agent's work, which ends in the text that the asker is shown, or in a refusal.
pub type Errand<'a> = Pin<Box<dyn Future<Output = Result<Result<String, String>, Halt>> + 'a>>;

/// A tool whose part is missing is not offered.
#[derive(Clone, Copy, Default)]
pub struct Reach<'a> {
    /// Without one, it reads the whole repository.
    pub fence: Option<&'a Fence>,
    /// What `check` runs.
    pub commands: &'a [String],
    pub colleagues: Option<&'a dyn Colleagues>,
    pub upstream: Option<&'a dyn Upstream>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Inquiry {
    #[serde(alias = "query")]
    pub question: String,
    pub library: Option<String>,
}

/// `turn` is the call's place in the asker's conversation, so that the same errand is taken up again after a crash.
pub trait Colleagues {
    fn research<'a>(&'a self, turn: usize, inquiry: Inquiry, bench: &'a mut Workbench) -> Errand<'a>;
}

pub trait Upstream {
    fn ask(&self, turn: usize, component: String, request: String) -> Errand<'_>;
}
