//! What a person has typed. It is kept in memory only, to be masked in whatever the agent reads afterwards.

/// A shorter text would also be found where nobody typed it.
const LEAST_CHARS: usize = 4;
const MASK: &str = "[typed by a person]";

/// Each is what went into one field. The last is still open.
#[derive(Default)]
pub(super) struct Typed(Vec<String>);

impl Typed {
    pub fn add(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(open) => open.push_str(text),
            None => self.0.push(text.into()),
        }
    }

    pub fn erase(&mut self) {
        self.0.last_mut().and_then(String::pop);
    }

    /// The focus or the caret has moved.
    pub fn close(&mut self) {
        self.0.retain(|it| !it.is_empty());
        self.0.push(String::new());
    }

    /// Also as a form puts it into an address.
    pub fn hide(&self, text: &str) -> String {
        let typed = self.0.iter().map(|it| it.trim()).filter(|it| it.chars().count() >= LEAST_CHARS);
        let forms = |it: &str| {
            let encoded: String = url::form_urlencoded::byte_serialize(it.as_bytes()).collect();
            [it.to_owned(), encoded.replace('+', "%20"), encoded]
        };
        let mut forms: Vec<String> = typed.flat_map(forms).collect();
        forms.sort_by_key(|it| std::cmp::Reverse(it.len()));
        // The mask's own words may have been typed, so it goes in last.
        forms.iter().fold(text.replace('\0', ""), |text, form| text.replace(form, "\0")).replace('\0', MASK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_is_masked_as_it_was_left() {
        let mut typed = Typed::default();
        typed.add("ann@examplx");
        typed.erase();
        typed.add("e");
        for next in ["person", "no"] {
            typed.close();
            typed.add(next);
        }
        let masked = typed.hide("ann@example, /in?who=ann%40example&key=person, no");
        assert_eq!(masked, format!("{MASK}, /in?who={MASK}&key={MASK}, no"));
    }
}
