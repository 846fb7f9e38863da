//! What the user's settings give a run's agents.

use std::cell::RefCell;
use std::rc::Rc;

use agent::ToolSettings;
use memory::Memory;
use model::Chat;
use protocol::{ModelChoice, Problem};

pub struct AgentServices<'a> {
    pub chats: Chats<'a>,
    pub kit: ToolSettings,
    pub memory: Option<Memory>,
}

type Connect<'a> = dyn Fn(&ModelChoice) -> Result<Box<dyn Chat>, Problem> + 'a;

/// A client for each of a run's models, made when it is first needed.
pub struct Chats<'a> {
    connect: Box<Connect<'a>>,
    clients: RefCell<Vec<(ModelChoice, Rc<dyn Chat>)>>,
}

impl<'a> Chats<'a> {
    pub fn new(connect: impl Fn(&ModelChoice) -> Result<Box<dyn Chat>, Problem> + 'a) -> Self {
        Self { connect: Box::new(connect), clients: RefCell::default() }
    }

    pub fn get(&self, choice: &ModelChoice) -> Result<Rc<dyn Chat>, Problem> {
        let mut clients = self.clients.borrow_mut();
        if let Some((_, chat)) = clients.iter().find(|(known, _)| known == choice) {
            return Ok(Rc::clone(chat));
        }
        let chat: Rc<dyn Chat> = (self.connect)(choice)?.into();
        clients.push((choice.clone(), Rc::clone(&chat)));
        Ok(chat)
    }
}
