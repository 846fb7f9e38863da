//! The mouse and the keys. They are real input, so a page cannot tell a builder's from a person's.

use serde_json::json;

use super::{Chromium, Tab};
use crate::Error;

/// The keys that can be pressed, each with its code and the text that it makes.
const KEYS: [(&str, u8, &str); 11] = [
    ("Enter", 13, "\r"),
    ("Tab", 9, ""),
    ("Backspace", 8, ""),
    ("Delete", 46, ""),
    ("Escape", 27, ""),
    ("ArrowLeft", 37, ""),
    ("ArrowUp", 38, ""),
    ("ArrowRight", 39, ""),
    ("ArrowDown", 40, ""),
    ("Home", 36, ""),
    ("End", 35, ""),
];
/// A list's own menu is drawn outside the page. Whatever else is typed in has its text selected, so that it is replaced.
const PREPARE: &str = "function (text) {
    const list = this.closest('select');
    if (!list) return (this.focus(), this.select ? this.select() : getSelection().selectAllChildren(this), 'field');
    const option = list === this ? [...list.options].find((option) => option.label === text || option.value === text) : this;
    if (!option) return 'none';
    option.selected = true;
    for (const name of ['input', 'change']) list.dispatchEvent(new Event(name, { bubbles: true }));
    return 'chosen';
}";

/// The field that has the focus, also within a shadow tree or a frame of the same site.
const FOCUSED: &str = "(() => {
    let field = document.activeElement;
    for (let inner; (inner = (field?.shadowRoot ?? field?.contentDocument)?.activeElement); ) field = inner;
    const value = field?.isContentEditable ? field.innerText : field?.value;
    const is_password = field?.type === 'password' || /password|one-time-code/.test(field?.autocomplete);
    return { value, is_password };
})()";

/// A form's field. The type has no `Debug`, because it can hold a password.
#[derive(serde::Deserialize)]
pub(crate) struct Field {
    pub value: String,
    pub is_password: bool,
}

fn gone(reference: u64, error: &Error) -> Error {
    Error::Browser(format!("[{reference}] is not in view on this page ({error}); read the page again"))
}

impl Tab<'_> {
    async fn prepare(&self, reference: u64, function: &str, text: &str) -> Result<serde_json::Value, Error> {
        let node = self.call("DOM.resolveNode", json!({"backendNodeId": reference})).await;
        let object = &node.map_err(|error| gone(reference, &error))?["object"]["objectId"];
        let call = json!({"objectId": object, "functionDeclaration": function, "arguments": [{"value": text}]});
        Ok(self.call("Runtime.callFunctionOn", call).await?["result"]["value"].take())
    }
}

impl Chromium {
    pub async fn click(&self, reference: u64) -> Result<(), Error> {
        let tab = self.tab().await?;
        let node = json!({"backendNodeId": reference});
        if tab.prepare(reference, "function () { return this.localName; }", "").await? == "option" {
            return tab.prepare(reference, PREPARE, "").await.map(drop);
        }
        tab.call("DOM.scrollIntoViewIfNeeded", node.clone()).await.map_err(|error| gone(reference, &error))?;
        let quads = tab.call("DOM.getContentQuads", node).await.map_err(|error| gone(reference, &error))?;
        let corner = |at: usize| quads["quads"][0][at].as_f64();
        let middle = |axis: usize| Some(corner(axis)?.midpoint(corner(axis + 4)?));
        let at = middle(0).zip(middle(1)).ok_or_else(|| Error::Browser(format!("[{reference}] is hidden")))?;
        self.mouse("mousePressed", at).await?;
        self.mouse("mouseReleased", at).await
    }

    /// Replaces a field's text, or chooses from a list.
    pub async fn fill(&self, reference: u64, text: &str) -> Result<(), Error> {
        match self.tab().await?.prepare(reference, PREPARE, text).await?.as_str() {
            Some("chosen") => Ok(()),
            Some("field") if text.is_empty() => self.press("Delete").await,
            Some("field") => self.write(text).await,
            _ => Err(Error::Browser(format!("[{reference}] is no field, and no list with that option"))),
        }
    }

    pub async fn press(&self, key: &str) -> Result<(), Error> {
        let unknown = || Error::Browser(format!("the keys are {}", KEYS.map(|known| known.0).join(", ")));
        let (key, code, text) = KEYS.into_iter().find(|known| known.0.eq_ignore_ascii_case(key)).ok_or_else(unknown)?;
        let tab = self.tab().await?;
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "code": key, "windowsVirtualKeyCode": code, "text": text});
            tab.call("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    /// `None` if no field has the focus, or the page does not let it be read.
    pub(crate) async fn focused_field(&self) -> Option<Field> {
        let question = json!({"expression": FOCUSED, "returnByValue": true});
        let mut answer = self.tab().await.ok()?.call("Runtime.evaluate", question).await.ok()?;
        serde_json::from_value(answer["result"]["value"].take()).ok()
    }

    /// Inserts text where the focus is.
    pub(crate) async fn write(&self, text: &str) -> Result<(), Error> {
        self.tab().await?.call("Input.insertText", json!({"text": text})).await.map(drop)
    }

    /// Sends an event of the left mouse button.
    pub(crate) async fn mouse(&self, kind: &str, (x, y): (f64, f64)) -> Result<(), Error> {
        let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
        self.tab().await?.call("Input.dispatchMouseEvent", event).await.map(drop)
    }

    pub(crate) async fn scroll(&self, (x, y): (f64, f64), by: f64) -> Result<(), Error> {
        let event = json!({"type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": by});
        self.tab().await?.call("Input.dispatchMouseEvent", event).await.map(drop)
    }
}
