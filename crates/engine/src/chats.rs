//! A client for each of a run's models, made when it is first needed.

use std::cell::RefCell;
use std::rc::Rc;

use model::Chat;
use protocol::{ModelChoice, Problem};

type Connect<'a> = dyn Fn(&ModelChoice) -> Result<Box<dyn Chat>, Problem> + 'a;

pub struct Chats<'a> {
    connect: Box<Connect<'a>>,
    made: RefCell<Vec<(ModelChoice, Rc<dyn Chat>)>>,
}

impl<'a> Chats<'a> {
    pub fn new(connect: impl Fn(&ModelChoice) -> Result<Box<dyn Chat>, Problem> + 'a) -> Self {
        Self { connect: Box::new(connect), made: RefCell::default() }
    }

    pub fn get(&self, choice: &ModelChoice) -> Result<Rc<dyn Chat>, Problem> {
        let mut made = self.made.borrow_mut();
        if let Some((_, chat)) = made.iter().find(|(known, _)| known == choice) {
            return Ok(Rc::clone(chat));
        }
        let chat: Rc<dyn Chat> = (self.connect)(choice)?.into();
        made.push((choice.clone(), Rc::clone(&chat)));
        Ok(chat)
    }
}
