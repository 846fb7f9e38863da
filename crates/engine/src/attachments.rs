//! Reads stored attachments back, for a prompt.

use protocol::{Attachment, Message, Problem};

use crate::runs::Engine;

/// A message can have this many, and a prompt gets this many of the latest.
pub const MOST_ATTACHMENTS: usize = 8;

/// Each document's source and text.
pub(crate) type Documents = Vec<(String, String)>;

impl Engine {
    /// The latest few: texts and pictures.
    pub(crate) fn unpack(&self, attachments: &[Attachment]) -> Result<(Documents, Vec<Message>), Problem> {
        let mut documents = Vec::new();
        let mut images = Vec::new();
        for attachment in &attachments[attachments.len().saturating_sub(MOST_ATTACHMENTS)..] {
            match self.json(&attachment.content)? {
                Message::User { text } => documents.push((attachment.source.clone(), text)),
                image => images.push(image),
            }
        }
        Ok((documents, images))
    }
}
