//! What a builder's tools do in the tree: spawn helpers, write to them or to its lead, and wait for them.

use std::time::{Duration, Instant};

use agent::{Commission, Halt, SubAgentFuture, Team};
use protocol::text::{headline, some_of};
use protocol::{Command, Event, Goal, Intent, NodeKind, Oid, Problem, StopReason};
use schedule::{Child, Phase};
use serde::{Deserialize, Serialize};
use workspace::Workbench;

use crate::inbox::Mail;
use crate::journal::{Journal, locked};
use crate::pool::Call;

const MESSAGE_BYTES: usize = 4000;
/// More mail than this waits for the next call.
const MAIL_BYTES: usize = 8000;
const PARENT: &str = "parent";
pub(crate) const SENT: &str = "Sent.";

/// What a builder waits for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Until {
    HelpersRest,
    /// Or until that time is up.
    Mail(Duration),
}

pub(crate) struct TeamTools<'a> {
    journal: &'a Journal<'a>,
    sprint: u32,
    may_spawn: bool,
    /// Its own, if a lead spawned it.
    name: Option<String>,
}

impl<'a> TeamTools<'a> {
    /// `None` for a builder that works alone.
    pub fn of(journal: &'a Journal<'a>, step: usize, sprint: u32) -> Option<Self> {
        let run = journal.run();
        let own = run.spec.lineage.as_ref().map(|lineage| &lineage.assignment).filter(|it| it.call.is_some());
        let may_spawn = run.may_lead(step);
        let name = own.map(|it| it.name.clone());
        (may_spawn || name.is_some()).then_some(Self { journal, sprint, may_spawn, name })
    }

    /// Once no helper is busy, the workbench gets all that they have merged.
    pub async fn round_up(&self, bench: &mut Workbench) -> Result<(), Halt> {
        self.wait(Until::HelpersRest).await?;
        self.setback()?;
        Ok(self.gather(bench).await.map(drop)?)
    }

    fn has_busy_helpers(&self) -> bool {
        self.journal.run().helpers().any(Child::is_busy)
    }

    fn is_stalled(&self) -> bool {
        !self.has_busy_helpers() && self.journal.run().helpers().any(|it| it.standstill().is_some())
    }

    fn has_news(&self) -> bool {
        let heard = *locked(&self.journal.heard);
        let run = self.journal.run();
        !run.mail.is_empty() || heard.lacks_words_of(&run)
    }

    /// It holds no slot meanwhile.
    pub async fn wait(&self, until: Until) -> Result<(), Problem> {
        let journal = self.journal;
        let began = Instant::now();
        loop {
            journal.read_inbox(Mail::Steering)?;
            let is_over = match until {
                Until::HelpersRest => !self.has_busy_helpers(),
                Until::Mail(timeout) => {
                    let is_in_vain = !self.has_busy_helpers() && self.name.is_none();
                    self.has_news() || self.is_stalled() || is_in_vain || began.elapsed() >= timeout
                }
            };
            if let Some(uplink) = &journal.engine.uplink {
                return uplink.wait(until, is_over);
            }
            if is_over {
                journal.acquire_slot().await;
                return Ok(());
            }
            journal.release_slot();
            journal.change().await;
        }
    }

    /// What stops a helper and takes a person to mend stops its lead too, once the others are done.
    fn setback(&self) -> Result<(), Halt> {
        let run = self.journal.run();
        let Some(standstill) = run.helpers().find_map(Child::standstill) else { return Ok(()) };
        let stop = &standstill.stop;
        Err(match standstill.question.as_ref().and_then(|question| question.request.clone()) {
            Some(request) => Problem::from(request).into(),
            None if stop.reason == StopReason::BudgetSpent => Halt::BudgetSpent,
            None => Problem { remedy: stop.remedy.clone(), ..Problem::fault(&stop.message) }.into(),
        })
    }

    /// Returns the files that now have conflict markers.
    async fn gather(&self, bench: &mut Workbench) -> Result<Vec<String>, Problem> {
        let journal = self.journal;
        let repo = &self.journal.engine.repo;
        let files = journal.run().work().map(|work| work.files.clone());
        let Some((files, folded)) = files.zip(self.folded()?) else { return Ok(Vec::new()) };
        if repo.is_ancestor(&folded, &files)? {
            return Ok(Vec::new());
        }
        let own = journal.keep(&bench.snapshot().await?, "work")?;
        let repo::Combined { tree, conflicts } = repo.combine(&own, &folded)?;
        let files = journal.keep_on(&tree, &[&own, &folded], "work")?;
        journal.record(Event::Gathered { files: files.clone(), conflicts: conflicts.clone() })?;
        bench.switch(&files).await?;
        Ok(conflicts)
    }

    /// The commit with all that helpers have merged.
    fn folded(&self) -> Result<Option<Oid>, Problem> {
        let engine = self.journal.engine;
        let known = self.journal.run().work().and_then(|work| work.folded.clone());
        let Some(uplink) = engine.uplink.as_ref().filter(|_| known.is_some()) else { return Ok(known) };
        let folded: Option<Oid> = uplink.ask(Call::Folded)?;
        uplink.fetch(&engine.repo, folded.as_slice())?;
        Ok(folded)
    }

    fn unread(&self) -> Vec<String> {
        let run = self.journal.run();
        let mut bytes = 0;
        let fits = |mail: &&String| {
            bytes += mail.len();
            bytes <= MAIL_BYTES
        };
        run.mail.iter().take_while(fits).cloned().collect()
    }
}

impl Team for TeamTools<'_> {
    fn may_spawn(&self) -> bool {
        self.may_spawn
    }

    fn spawn(&self, turn: usize, kind: NodeKind, commission: Commission) -> Result<Result<String, String>, Problem> {
        if let Some(uplink) = &self.journal.engine.uplink {
            return uplink.call(self.journal, Call::Spawn { turn, kind, commission });
        }
        let journal = self.journal;
        let call = format!("{}:{turn}", self.sprint);
        // After a crash the call is made again.
        let made = journal.run().helpers().map(|it| it.assignment.clone()).find(|it| it.call.as_ref() == Some(&call));
        let assignment = match made {
            Some(assignment) => assignment,
            None => {
                let Commission { name, goal, paths, kind: step_kind } = commission;
                let goal = Goal { intent: step_kind.map_or(Intent::Change, Intent::from), text: goal.trim().into() };
                let spawned = journal.root().run().spawned;
                let assignment = journal.run().commission((&name, call), (kind, goal), &paths, spawned);
                match assignment {
                    Ok(it) => journal.record(Event::Spawned(Box::new(it.clone()))).map(|()| it)?,
                    Err(refusal) => return Ok(Err(refusal)),
                }
            }
        };
        let place = match assignment.has_branch {
            true => format!("on the branch {}", journal.id.child(&assignment.name).branch()),
            false => format!("in place, on {}; leave those alone", some_of(&assignment.paths, 8)),
        };
        Ok(Ok(format!("{} has started, {place}. get_messages waits for its result.", assignment.name)))
    }

    fn send(&self, to: &str, text: &str) -> Result<Result<String, String>, Problem> {
        let journal = self.journal;
        let text = text.to_owned();
        if let Some(uplink) = &journal.engine.uplink {
            return uplink.call(journal, Call::Send { to: to.into(), text });
        }
        if text.len() > MESSAGE_BYTES {
            return Ok(Err(format!("A message has at most {MESSAGE_BYTES} bytes.")));
        }
        let has = |node: &&Journal<'_>| node.run().helpers().any(|it| it.name() == to && it.phase == Phase::Running);
        let told = |from: &str| Event::Told {
            child: to.into(),
            command: Command::Message { from: from.into(), text: text.clone() },
        };
        let (node, event) = match (journal.parent.zip(self.name.as_ref()), Some(journal).filter(has)) {
            (_, Some(own)) => (own, told(PARENT)),
            (Some((lead, name)), _) if to == PARENT => {
                (lead, Event::MessageReceived { from: name.clone(), text: text.clone() })
            }
            (Some((lead, name)), _) if has(&lead) => (lead, told(name)),
            _ => return Ok(Err(format!("Nobody called {:?} is at work.", headline(to, 60)))),
        };
        journal.record(Event::MessageSent { to: to.into(), text })?;
        node.record(event)?;
        Ok(Ok(SENT.into()))
    }

    fn receive<'a>(&'a self, timeout: Duration, bench: &'a mut Workbench) -> SubAgentFuture<'a> {
        Box::pin(async move {
            let journal = self.journal;
            self.wait(Until::Mail(timeout)).await?;
            let mut lines = self.unread();
            if lines.is_empty() && self.is_stalled() {
                self.setback()?;
            }
            journal.record(Event::MailRead { count: lines.len() })?;
            locked(&journal.heard).messages = journal.run().messages;
            if lines.is_empty() {
                lines.push("No message has come.".into());
            }
            let conflicts = self.gather(bench).await?;
            let marked =
                || format!("Your own edits conflict with theirs. Resolve the markers in {}.", some_of(&conflicts, 20));
            lines.extend((!conflicts.is_empty()).then(marked));
            let at_work = |it: &Child| format!("{} ({} tokens so far)", it.name(), it.spent.tokens);
            let busy: Vec<String> = journal.run().helpers().filter(|it| !it.is_over()).map(at_work).collect();
            if self.may_spawn {
                lines.push(match &busy[..] {
                    [] => "No helper is at work.".into(),
                    busy => format!("Still at work: {}.", some_of(busy, 32)),
                });
            }
            Ok(Ok(lines.join("\n\n")))
        })
    }
}
