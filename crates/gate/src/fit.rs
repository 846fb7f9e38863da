//! Checks which kinds of task a diff fits.

use protocol::{Fit, Judgement};

use crate::judge::Change;
use crate::tree::Tree;

pub(crate) fn of(_base: &Tree, _change: &Change, _judgement: &Judgement) -> Fit {
    Fit::default()
}
