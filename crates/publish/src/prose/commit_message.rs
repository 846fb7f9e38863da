//! Takes apart a commit message that devagent wrote.

use repo::Commit;

pub(super) struct CommitMessage<'a> {
    pub subject: &'a str,
    pub why: &'a str,
    pub risks: Option<&'a str>,
}

impl<'a> CommitMessage<'a> {
    pub fn parse(commit: &'a Commit) -> Self {
        let text = commit.message.rsplit_once("\n\nDevagent-").map_or(&*commit.message, |(text, _)| text);
        let (text, risks) = text.rsplit_once("\n\nRisks: ").map_or((text, None), |(text, risks)| (text, Some(risks)));
        let (subject, why) = text.split_once('\n').unwrap_or((text, ""));
        let is_real =
            |risks: &&str| !matches!(&*risks.trim_end_matches('.').to_lowercase(), "none" | "none known" | "n/a");
        Self { subject, why: why.trim(), risks: risks.filter(is_real) }
    }
}
