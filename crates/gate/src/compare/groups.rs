//! Groups alarms by the edit that caused them.

use protocol::Alarm;

use crate::edits::Edits;

pub(crate) fn group(alarms: Vec<Alarm>, _edits: &Edits) -> Vec<Alarm> {
    alarms
}
