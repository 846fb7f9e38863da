//! The figures that a release is held to.

use serde::Serialize;

use crate::figures::{Column, Figure, NOT_MEASURED};

#[derive(Serialize)]
pub struct Target {
    pub stage: &'static str,
    pub target: &'static str,
    pub found: String,
    /// `None` if the figure was not measured.
    pub met: Option<bool>,
}

enum Bound {
    Over(f64),
    Under(f64),
}

/// `people` has what does not come from the tasks: reviews and satisfaction.
pub(super) fn judge(columns: &[Column], people: &Column) -> Vec<Target> {
    use Bound::{Over, Under};
    let of = |level, key| columns.iter().find(|column| column.level == level)?.get(key);
    let first = "First release";
    let production = "Production";
    let targets: [(_, _, Option<&Figure>, _); 11] = [
        (first, "over 70% of Level 1 solved", of(Some(1), "solved"), Over(0.7)),
        (first, "over 40% of Level 2 solved", of(Some(2), "solved"), Over(0.4)),
        (first, "over 90% of tests kept", of(None, "tests_kept"), Over(0.9)),
        (first, "over 95% of edits applied", of(None, "edits_applied"), Over(0.95)),
        (first, "reviews over 3.5 of 5", people.get("reviews"), Over(3.5)),
        (production, "over 90% of Level 1 solved", of(Some(1), "solved"), Over(0.9)),
        (production, "over 70% of Level 2 solved", of(Some(2), "solved"), Over(0.7)),
        (production, "over 30% of Level 3 solved", of(Some(3), "solved"), Over(0.3)),
        (production, "no critical vulnerability", of(None, "critical_findings"), Under(1.0)),
        (production, "under 10% slower", of(None, "time_change"), Under(0.1)),
        (production, "satisfaction over 4 of 5", people.get("satisfaction"), Over(4.0)),
    ];
    let judged = targets.map(|(stage, target, figure, bound)| Target {
        stage,
        target,
        found: figure.map_or(NOT_MEASURED.into(), |figure| figure.text.clone()),
        met: figure.and_then(|figure| figure.value).map(|value| match bound {
            Over(least) => value > least,
            Under(most) => value < most,
        }),
    });
    judged.into()
}
