//! The one table of keys, which drives dispatch, the footer and the help.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::cursor::Motion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    NextPanel,
    PreviousPanel,
    Move(Motion),
    Open,
    Back,
    Preview,
    Apply,
    Undo,
    RunAgain,
    Interrupt,
    Help,
    Quit,
}

pub struct Binding {
    pub keys: &'static [KeyEvent],
    pub action: Action,
    /// A word or two for the footer, if it is to be shown there.
    pub hint: Option<&'static str>,
    pub help: &'static str,
}

pub const BINDINGS: &[Binding] = {
    use Action::*;
    use KeyCode as K;
    &[
        bind(&[key(K::Tab)], NextPanel, "next panel").hint("panel"),
        bind(&[key(K::BackTab)], PreviousPanel, "previous panel"),
        bind(&[key(K::Up), letter('k')], Move(Motion::Up), "up"),
        bind(&[key(K::Down), letter('j')], Move(Motion::Down), "down"),
        bind(&[key(K::Left), letter('h')], Move(Motion::Left), "scroll source or output left"),
        bind(&[key(K::Right), letter('l')], Move(Motion::Right), "scroll source or output right"),
        bind(&[key(K::PageUp)], Move(Motion::PageUp), "a page up"),
        bind(&[key(K::PageDown)], Move(Motion::PageDown), "a page down"),
        bind(&[key(K::Home), letter('g')], Move(Motion::First), "to the start"),
        bind(&[key(K::End), letter('G')], Move(Motion::Last), "to the end; output then follows"),
        bind(&[key(K::Enter)], Open, "open: region, finding, elements, source").hint("open"),
        bind(&[key(K::Esc)], Back, "back to the findings, or the regions"),
        bind(&[letter('p')], Preview, "preview the finding's cure; again for the next")
            .hint("preview"),
        bind(&[letter('a')], Apply, "apply that cure to the file, and run again").hint("apply"),
        bind(&[letter('u')], Undo, "undo the last edit, and run again").hint("undo"),
        bind(&[letter('r')], RunAgain, "build and run again").hint("run again"),
        bind(&[control('c')], Interrupt, "interrupt the run; quit once it has ended")
            .hint("interrupt"),
        bind(&[letter('?')], Help, "this help").hint("help"),
        bind(&[letter('q')], Quit, "quit").hint("quit"),
    ]
};

pub fn action(pressed: KeyEvent) -> Option<Action> {
    // Shift is already in the key's code, and terminals differ on whether they report it too.
    let pressed = (pressed.code, pressed.modifiers - KeyModifiers::SHIFT);
    let bound = |binding: &&Binding| binding.keys.iter().any(|k| (k.code, k.modifiers) == pressed);
    BINDINGS.iter().find(bound).map(|binding| binding.action)
}

impl Binding {
    /// The keys as the user knows them: `Up, k`, `Ctrl-C`.
    pub fn label(&self) -> String {
        let name = |key: &KeyEvent| match key.code {
            KeyCode::Char(c) if key.modifiers == KeyModifiers::CONTROL => {
                format!("Ctrl-{}", c.to_ascii_uppercase())
            }
            KeyCode::BackTab => "Shift-Tab".into(),
            KeyCode::Enter => "Enter".into(),
            code => code.to_string(),
        };
        self.keys.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    const fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

const fn bind(keys: &'static [KeyEvent], action: Action, help: &'static str) -> Binding {
    Binding { keys, action, hint: None, help }
}

const fn key(code: KeyCode) -> KeyEvent {
    KeyEvent::new(code, KeyModifiers::NONE)
}

const fn letter(c: char) -> KeyEvent {
    key(KeyCode::Char(c))
}

const fn control(c: char) -> KeyEvent {
    KeyEvent::new(KeyCode::Char(c), KeyModifiers::CONTROL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice() {
        for binding in BINDINGS {
            assert!(binding.keys.iter().all(|&key| action(key) == Some(binding.action)));
        }
    }
}
