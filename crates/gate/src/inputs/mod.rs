//! Finds the edits that bend the judge, and not the code that it judges.

use protocol::Judgement;

use crate::check::Check;
use crate::error::Result;
use crate::judge::Change;
use crate::site::Site;

pub(crate) fn judge(_site: &Site, _change: &Change, _checks: &[Check], _judgement: &mut Judgement) -> Result<()> {
    Ok(())
}
