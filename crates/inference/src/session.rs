//! A loaded model, and the loop that writes one reply.

use std::path::Path;

use model::{Completion, Cut, Cutoff, Request};
use protocol::{Ending, Message, Reply, Usage};

use crate::error::{Error, Result};
use crate::gguf::Gguf;
use crate::job::Job;
use crate::network::Network;
use crate::sampler::Sampler;
use crate::text::{Template, Transcript, Vocabulary};

/// How many tokens must match earlier text before what followed them there is worth a guess.
const ECHO_MATCH: usize = 3;
/// With the token before them, these fill one tile of the kernel.
const MAX_GUESSES: usize = 5;

/// A request, owned so that it can move to the worker.
pub struct Turn {
    messages: Vec<Message>,
    max_output: u64,
    sampler: Sampler,
    cutoff: Cutoff,
}

impl Turn {
    pub fn new(request: &Request<'_>) -> Self {
        Self {
            messages: request.messages.to_vec(),
            max_output: request.max_output,
            sampler: Sampler::new(request.temperature, request.seed),
            cutoff: Cutoff::new(request),
        }
    }
}

pub struct Session {
    network: Network,
    vocabulary: Vocabulary,
    template: Template,
}

impl Session {
    pub fn load(path: &Path, job: &Job) -> Result<Self> {
        let file = Gguf::open(path)?;
        let network = Network::load(&file, job)?;
        let vocabulary = Vocabulary::load(&file)?;
        Ok(Self { network, template: Template::load(&file, &vocabulary)?, vocabulary })
    }

    pub fn context(&self) -> usize {
        self.network.context()
    }

    pub fn reply(&mut self, mut turn: Turn, job: &Job) -> Result<Completion> {
        let prompt = self.template.render(&turn.messages, &self.vocabulary)?;
        let mut tokens = self.vocabulary.encode(&prompt, self.context())?;
        let mut usage = Usage { input_tokens: tokens.len() as u64, ..Usage::default() };
        let mut transcript = match turn.messages.last() {
            Some(Message::Assistant(prefill)) => Transcript::reopening(&prefill.text, &mut tokens, &self.vocabulary),
            _ => Transcript::default(),
        };
        usage.cached_tokens = self.network.shared_prefix(&tokens) as u64;
        let ending = self.write(&mut turn, tokens, &mut transcript, &mut usage.output_tokens, job)?;
        Ok(Completion { reply: Reply { text: transcript.text, ending, ..Reply::default() }, usage, cost: None })
    }

    /// Each pass scores the next token and some guesses at the ones after it. Sampling never looks at a guess:
    /// a right one only means that the following scores are already there.
    fn write(
        &mut self,
        turn: &mut Turn,
        mut tokens: Vec<u32>,
        transcript: &mut Transcript,
        written: &mut u64,
        job: &Job,
    ) -> Result<Ending> {
        let context = self.context();
        let is_full = |tokens: &[u32], written: u64| written >= turn.max_output || tokens.len() >= context;
        while !is_full(&tokens, *written) {
            let mut guesses = echo(&tokens).to_vec();
            guesses.truncate(context - tokens.len());
            let scores = self.network.score(&[&tokens[..], &guesses].concat(), guesses.len() + 1, job)?;
            for (position, logits) in scores.iter().enumerate() {
                let token = turn.sampler.pick(logits, |token| transcript.accepts(self.vocabulary.bytes(token)));
                let token = token.ok_or_else(|| Error::damaged("its weights give no finite score"))?;
                *written += 1;
                if self.vocabulary.ends_turn(token) {
                    return Ok(Ending::Complete);
                }
                tokens.push(token);
                transcript.push(self.vocabulary.bytes(token));
                match turn.cutoff.check(&transcript.text) {
                    Some(Cut::BlockClosed(end)) => {
                        transcript.text.truncate(end);
                        return Ok(Ending::Complete);
                    }
                    Some(Cut::Repeating) => return Ok(Ending::Repeating),
                    None if guesses.get(position) != Some(&token) || is_full(&tokens, *written) => break,
                    None => {}
                }
            }
        }
        Ok(Ending::Truncated)
    }
}

/// What followed the last tokens when they last occurred. A model that fixes code mostly copies its prompt.
fn echo(tokens: &[u32]) -> &[u32] {
    let Some(ending) = tokens.last_chunk::<ECHO_MATCH>() else { return &[] };
    let earlier = tokens[..tokens.len() - 1].windows(ECHO_MATCH).rposition(|window| window == ending);
    let sequel = earlier.map_or(&[][..], |start| &tokens[start + ECHO_MATCH..]);
    &sequel[..sequel.len().min(MAX_GUESSES)]
}

#[cfg(test)]
mod tests {
    use super::echo;

    #[test]
    fn guesses_are_the_sequel_of_the_latest_match() {
        assert_eq!(echo(&[1, 2, 3, 9, 1, 2, 3, 4, 5, 6, 1, 2, 3]), [4, 5, 6, 1, 2]);
        assert_eq!(echo(&[7, 7, 7, 7]), [7]);
        assert!(echo(&[1, 2, 3, 4]).is_empty());
        assert!(echo(&[1]).is_empty());
    }
}
