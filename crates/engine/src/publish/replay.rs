//! Makes what is pushed: the run's commits on the real base, searched for secrets and gated there.

use gate::proof::Proof;
use protocol::text::{inert, some_of};
use protocol::{Event, Oid, Problem, Replay, Verdict};
use repo::Replayed;
use schedule::Run;

use super::link::Link;
use crate::journal::Journal;
use crate::runs::private_refs;

const MOST_LEAKS: usize = 5;

/// How things stand on the forge.
pub(super) struct Scene<'a> {
    pub link: &'a Link,
    pub base: &'a str,
    pub base_tip: &'a Oid,
    /// The tip of the run's branch there.
    pub pushed: Option<&'a Oid>,
    pub appends: bool,
}

/// The run's commits after `from` go onto `onto`.
struct Course {
    from: Oid,
    onto: Oid,
    base: Oid,
    is_shared: bool,
}

impl Journal<'_> {
    /// The run's last commit. A step that waits for approval has none yet, and gets one here, without its attempts.
    pub(super) fn source(&self, run: &Run) -> Result<Oid, Problem> {
        let repo = &self.engine.repo;
        let mut tip = run.branch_tip().clone();
        for step in run.chain[run.checkpoints()..].iter().map(|step| &run.steps[*step]) {
            let Some(outcome) = step.work.as_ref().and_then(|work| work.approvable()?.outcome.as_ref()) else { break };
            let subject = &outcome.baton.commit_suggestion;
            let goal = &step.goal.text;
            let mut commit = repo.read_commit(&outcome.candidate)?;
            commit.message = inert(&format!("{subject}\n\nGoal: {goal}\n\nDevagent-Run: {}", self.id));
            commit.parents = vec![tip];
            tip = repo.write_commit(&commit)?;
        }
        if tip == run.spec.base.snapshot {
            return Err(Problem::refused(format!("run {} has no change that could be proposed", self.id))
                .with_remedy("`devagent show` says why."));
        }
        Ok(tip)
    }

    pub(super) async fn replay(&self, run: &Run, source: &Oid, scene: &Scene<'_>) -> Result<Replay, Problem> {
        let engine = self.engine;
        let repo = &self.engine.repo;
        let course = self.course(run, source, scene)?;
        let head = match repo.replay(&course.from, source, &course.onto, |it, moves| scene.link.reword(it, moves))? {
            Replayed::Clean(head) => head,
            Replayed::Conflict(paths) => {
                let what = format!("the run's commits conflict with {} in {}", scene.base, some_of(&paths, 8));
                return Err(self.blame(run, &course, &what, Some(&paths))?);
            }
        };
        let base = course.base.clone();
        let is_shared = course.is_shared;
        let same = |it: &&Replay| (&it.source, &it.head, &it.base) == (source, &head, &base);
        // A verdict that waits for a person may have been lifted since.
        if let Some(known) = run.publication.replays.last().filter(same).filter(|it| it.verdict >= Verdict::Passed) {
            return Ok(known.clone());
        }
        let tree = repo.tree_of(&head)?;
        if tree == repo.tree_of(&base)? {
            return Err(Problem::refused(format!("{} has the run's change already", scene.base)));
        }
        refuse_secrets(scene.link, &repo.patches(&course.onto, &head)?)?;
        repo.set_ref(&(private_refs(&self.id) + "published"), &head)?;
        engine.observer.step(&format!("gating the run's commits on {} at {}", scene.base, base.short()));
        let proof = self.gate_again(run, &base, &tree).await?;
        if proof.verdict == Verdict::Rejected {
            let what = format!("on {}, the gate rejects the run's commits: {}", scene.base, proof.judgement.reason());
            return Err(self.blame(run, &course, &what, None)?);
        }
        let verdict = proof.verdict;
        let judgement = engine.put_json(&proof.judgement)?;
        let text = serde_json::to_string_pretty(&proof).map_err(Problem::fault)?.replace("\\n", "\n");
        let is_clean = scene.link.secret_lines(&text).is_empty();
        let sealed = engine.seal(&tree, proof)?;
        if head != *source || repo.note(&head)?.is_none() {
            repo.annotate(&[&head], &sealed.note)?;
        }
        let proof = is_clean.then(|| engine.ledger().put(&sealed.note)).transpose()?;
        let replay = Replay { source: source.clone(), head, base, is_shared, verdict, judgement, proof };
        self.record(Event::Replayed(replay.clone()))?;
        Ok(replay)
    }

    /// A branch that holds only devagent's commits may be built anew. One with anybody else's is only added to.
    fn course(&self, run: &Run, source: &Oid, scene: &Scene<'_>) -> Result<Course, Problem> {
        let repo = &self.engine.repo;
        let from = run.spec.base.snapshot.clone();
        let tip = scene.base_tip;
        let anew = Course { from, onto: tip.clone(), base: tip.clone(), is_shared: false };
        let Some(pushed) = scene.pushed else { return Ok(anew) };
        let base = repo.merge_base(pushed, tip)?.unwrap_or_else(|| tip.clone());
        if base == *pushed {
            return Ok(anew);
        }
        let added_to =
            |from: &Oid, is_shared| Course { from: from.clone(), onto: pushed.clone(), base: base.clone(), is_shared };
        let is_below = |it: &&Replay| repo.is_ancestor(&it.head, pushed).unwrap_or(false);
        let replays = || run.publication.replays.iter().rev();
        let last = replays().find(|it| it.head == *pushed).or_else(|| replays().find(is_below));
        let mut checkpoints = run.steps.iter().filter_map(|step| step.checkpoint.as_ref());
        let is_shared = match last {
            _ if self.has_mirrored(pushed)? => false,
            Some(last) => last.is_shared || last.head != *pushed,
            // A person may have pushed the local branch as it is.
            None => checkpoints.all(|it| it.commit != *pushed),
        };
        // As when the commits were squashed by hand, or merged there one by one.
        let has_it_all = || match repo.replay(&anew.from, source, &base, |message, _| message.to_owned())? {
            Replayed::Clean(head) => Ok::<_, Problem>(repo.tree_of(&head)? == repo.tree_of(pushed)?),
            Replayed::Conflict(_) => Ok(false),
        };
        match last {
            _ if is_shared && has_it_all()? => Ok(added_to(source, true)),
            Some(last) if (is_shared || scene.appends) && repo.is_ancestor(&last.source, source)? => {
                Ok(added_to(&last.source, is_shared))
            }
            _ if is_shared => Err(Problem::refused(format!(
                "the remote's {} has commits that devagent did not make, up to {}, and a push would lose them",
                self.id.branch(),
                pushed.short()
            ))
            .with_remedy("Merge the two by hand, or move those commits to another branch.")),
            _ => Ok(anew),
        }
    }

    /// On the run's own terms: its checks and permissions hold, and what a person accepted stays accepted.
    async fn gate_again(&self, run: &Run, base: &Oid, tree: &Oid) -> Result<Proof, Problem> {
        let engine = self.engine;
        let terms = crate::jobs::terms_of_whole(run, engine.person());
        let options = terms.options.clone();
        let goal = terms.goal.clone();
        let site = engine.site(base, &options, Some(run.grants.clone()))?;
        let (judgement, evidence) = Box::pin(engine.judge_at(&site, tree, terms)).await?;
        let approvers = run.steps.iter().filter_map(|step| step.checkpoint.as_ref()?.approved_by.as_ref());
        let approver = run.whole.iter().filter_map(|whole| whole.approved_by.as_ref()).chain(approvers).next();
        let approved_by = approver.filter(|_| run.reason_for_draft(judgement.verdict()).is_none()).cloned();
        let draft = engine.draft(base, options, judgement, evidence)?;
        Ok(Proof { run: Some(self.id.clone()), goal, approved_by, ..draft })
    }

    /// Says what the run had under it that the real base lacks, or else what the base has gained.
    fn blame(&self, run: &Run, course: &Course, what: &str, within: Option<&[String]>) -> Result<Problem, Problem> {
        let repo = &self.engine.repo;
        let protocol::Base { snapshot, head, .. } = &run.spec.base;
        let changed = |from: &Oid, to: &Oid| -> Result<Vec<String>, Problem> {
            Ok(repo.changes(from, to)?.into_iter().map(|change| change.path).collect())
        };
        let head = head.clone().map_or_else(|| repo.empty_commit(), Ok)?;
        let shared = repo.merge_base(&head, &course.base)?.unwrap_or_else(|| head.clone());
        let differing = changed(snapshot, &course.base)?;
        let matters = |path: &String| differing.contains(path) && within.is_none_or(|paths| paths.contains(path));
        let mut causes = Vec::new();
        let mut remedy = None;
        for (from, to, cause, cure) in [
            (&head, snapshot, "they depend on your uncommitted work in", "Commit and push that work first."),
            (
                &shared,
                &head,
                "they depend on your unpushed commits to",
                "Push those first, or name their branch with --base.",
            ),
            (&shared, &course.base, "the base has moved, with changes to", "Pull it, and start the run again on that."),
        ] {
            let paths: Vec<String> = changed(from, to)?.into_iter().filter(matters).collect();
            if !paths.is_empty() {
                causes.push(format!("{cause} {}", some_of(&paths, 8)));
                remedy = remedy.or(Some(cure));
            }
        }
        if course.is_shared {
            causes.push("they clash with what somebody else has pushed to the branch".into());
        }
        let causes = if causes.is_empty() { String::new() } else { format!("; {}", causes.join(", or ")) };
        Ok(Problem::refused(format!("{what}{causes}"))
            .with_remedy(remedy.unwrap_or("`devagent steer TEXT` can mend that.")))
    }
}

/// `patches` has every commit, since one that a later commit undoes is pushed too.
pub(super) fn refuse_secrets(link: &Link, patches: &str) -> Result<(), Problem> {
    let mut leaks: Vec<String> = forge::scan_diff(patches).iter().map(ToString::to_string).collect();
    if link.holds_token(patches) {
        leaks.push("a commit holds your token for the forge".into());
    }
    leaks.sort();
    leaks.dedup();
    leaks.truncate(MOST_LEAKS);
    if leaks.is_empty() {
        return Ok(());
    }
    Err(Problem::refused(format!("nothing was pushed: {}", leaks.join("\n")))
        .with_remedy("It must leave the history too: `devagent rewind STEP` to before it, then `devagent steer TEXT`."))
}
