//! The pure functions, a real Gitea, and a mock of GitHub that is held to its OpenAPI description.

mod addresses;
mod gitea;
mod github;
mod secrets;
mod text;

use forge::{Head, InlineComment, Place, Proposal, RepoName, Side};

/// Asserts that the call failed so, and gives the message.
macro_rules! fails {
    ($result:expr, $error:pat) => {
        match $result {
            Err(error @ $error) => error.to_string(),
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}
use fails;

fn proposal(owner: &str, branch: &str) -> Proposal {
    Proposal {
        head: Head { repo: RepoName::new(owner, "app").unwrap(), branch: branch.into() },
        base: "main".into(),
        title: "Add it".into(),
        body: "Because.".into(),
        draft: false,
        closes: Vec::new(),
    }
}

fn comment(path: &str, side: Side, line: u32, body: &str) -> InlineComment {
    InlineComment { place: Place { path: path.into(), side, line }, body: body.into() }
}

/// This function compiles only if each call can run on another thread.
#[expect(dead_code, reason = "it is for the compiler")]
fn calls_are_send(forge: &forge::Forge, proposal: &Proposal, review: &forge::Review, ci: &forge::Ci) -> impl Send {
    let pulls = (forge.fork(), forge.propose(proposal), forge.merge(1, "", forge::MergeMethod::Merge));
    let reviews = (forge.review(1, review), forge.feedback(1), forge.reply(1, forge::PostId::Review(1), ""));
    let others = (forge.issue(1), forge.file_issue("", "", ""), forge.ci(""), forge.failed_jobs(ci));
    (pulls, reviews, others, forge.bot_has_reviewed(1, ""))
}

/// Up to `most` of the pieces, joined.
fn jumble(random: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}
