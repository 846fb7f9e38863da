//! Which run a request is about.

use std::cell::RefCell;

use engine::{Engine, RunView};
use protocol::{Problem, RunId, Status};

use crate::{conversations, runs};

pub(crate) struct Selection {
    /// The name that `--run` gave.
    name: Option<String>,
    /// In a chat, the runs of its conversation, oldest first.
    conversation: RefCell<Option<Vec<RunId>>>,
}

impl Selection {
    pub fn new(name: Option<String>) -> Self {
        Self { name, conversation: RefCell::default() }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn is_chat(&self) -> bool {
        self.conversation.borrow().is_some()
    }

    pub fn conversation(&self) -> Option<Vec<RunId>> {
        self.conversation.borrow().clone()
    }

    pub fn start_conversation(&self) {
        self.conversation.replace(Some(Vec::new()));
    }

    /// Continues the conversation that has this run, or else the latest. A run that no chat started begins one.
    pub fn continue_conversation(&self, engine: &Engine, name: Option<&str>) -> Result<(), Problem> {
        let all = conversations::list(engine)?;
        let runs = match all.first().filter(|_| name.is_none()) {
            Some(latest) => latest.runs.clone(),
            None => {
                let id = runs::find(engine, name)?;
                let known = all.into_iter().find(|known| known.runs.contains(&id));
                known.map_or_else(|| vec![id], |known| known.runs)
            }
        };
        self.conversation.replace(Some(runs));
        Ok(())
    }

    /// Adds a new run to the conversation, if there is one.
    pub fn add(&self, run: &RunId) {
        if let Some(runs) = &mut *self.conversation.borrow_mut() {
            runs.push(run.clone());
        }
    }

    /// In a chat, the conversation's latest run that did more than answer a question, or that is still under way.
    pub fn current(&self, engine: &Engine) -> Result<Option<RunView>, Problem> {
        for id in self.conversation.borrow().iter().flatten().rev() {
            let view = engine.view(id)?;
            if !view.run.preparation.is_chat_only() || view.status == Status::Running {
                return Ok(Some(view));
            }
        }
        Ok(None)
    }

    /// The chat's current run, else the run that was named, else the repository's latest.
    pub fn run(&self, engine: &Engine) -> Result<RunId, Problem> {
        match self.current(engine)? {
            Some(view) => Ok(view.id),
            None => runs::find(engine, self.name()),
        }
    }
}
