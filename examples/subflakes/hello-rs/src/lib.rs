//! The greeting.

mod ffi;

/// Greets somebody, or the world if the name is blank.
pub fn greet(name: &str) -> String {
    match name.trim() {
        "" => "Hello, world!".to_owned(),
        name => format!("Hello, {name}!"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greets_by_name() {
        assert_eq!(greet(" Ada "), "Hello, Ada!");
    }

    #[test]
    fn greets_the_world_without_one() {
        assert_eq!(greet(""), "Hello, world!");
    }
}
