//! The text that a person has typed. It is kept in memory only, to be masked in whatever the agent reads afterwards.

use secrets::Secrets;

use crate::browser::Field;

/// A shorter text would also be found where nobody typed it.
const MIN_CHARS: usize = 4;
const MASK: &str = "[typed by a person]";

pub(super) struct TypedText {
    /// The run's secrets, which get each password so that it is masked in a server's log as well.
    of_run: Secrets,
    values: Secrets,
    /// The field that is being typed in, as it was after the last edit.
    field: Option<Field>,
    /// The keys stand in for a field that cannot be read, such as one in another site's frame.
    keys: String,
}

impl TypedText {
    pub fn new(of_run: Secrets) -> Self {
        Self { of_run, values: Secrets::default(), field: None, keys: String::new() }
    }

    pub fn add(&mut self, text: &str) {
        self.keys.push_str(text);
    }

    pub fn erase(&mut self) {
        self.keys.pop();
    }

    /// Takes the field's value after an edit. A page may empty a field as soon as it is complete.
    pub fn see(&mut self, field: Field) {
        if !field.value.is_empty() {
            self.field = Some(field);
        }
    }

    /// The focus or the caret has moved, so what was typed may now be sent.
    pub fn close(&mut self) {
        let field = self.field.take();
        let keys = std::mem::take(&mut self.keys);
        if let Some(field) = field.as_ref().filter(|field| field.is_password) {
            self.of_run.learn_variable("password", &field.value);
        }
        let values = field.iter().map(|field| &field.value).chain([&keys]).map(|value| value.trim());
        for value in values.filter(|value| value.chars().count() >= MIN_CHARS) {
            self.values.learn_value(value);
        }
    }

    pub fn hide(&self, text: &str) -> String {
        self.values.without_known(text, MASK).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_masked_by_its_value_however_it_was_typed_or_encoded() {
        let of_run = Secrets::default();
        let mut typed = TypedText::new(of_run.clone());
        typed.add("ann@examplx");
        typed.erase();
        typed.add("e");
        typed.close();
        typed.add("0");
        typed.see(Field { value: "tr0ub (4dor)!".into(), is_password: true });
        typed.see(Field { value: String::new(), is_password: true });
        typed.close();
        let masked = typed.hide("ann@example, /in?who=ann%40example&key=tr0ub+%284dor%29%21#tr0ub%20(4dor)!, 0");
        assert_eq!(masked, format!("{MASK}, /in?who={MASK}&key={MASK}#{MASK}, 0"));
        assert_eq!(of_run.masked("ann@example tr0ub%20(4dor)!"), "ann@example [secret]");
    }
}
