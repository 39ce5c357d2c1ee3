//! The nested lists that a module file is written in.

const MAX_DEPTH: usize = 200;

pub enum Item {
    /// A keyword or a number.
    Word(String),
    Text(String),
    List(Vec<Item>),
}

impl Item {
    /// The items of a list. Anything else has none.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn get(&self, position: usize) -> Option<&Self> {
        self.items().get(position)
    }

    /// A word or a text. A list gives the empty string.
    pub fn text(&self) -> &str {
        if let Self::Word(text) | Self::Text(text) = self { text } else { "" }
    }

    /// Whether it is a list with this word in it.
    pub fn has(&self, word: &str) -> bool {
        self.items().iter().any(|item| matches!(item, Self::Word(own) if own == word))
    }
}

/// The items of `text`. None if its brackets or quotes are not closed.
pub fn parse(mut text: &str) -> Option<Vec<Item>> {
    let (mut enclosing, mut items) = (Vec::new(), Vec::new());
    loop {
        text = text.trim_start();
        let length = match text.chars().next() {
            None => return enclosing.is_empty().then_some(items),
            Some('(') if enclosing.len() == MAX_DEPTH => return None,
            Some('(') => {
                enclosing.push(std::mem::take(&mut items));
                1
            }
            Some(')') => {
                let list = std::mem::replace(&mut items, enclosing.pop()?);
                items.push(Item::List(list));
                1
            }
            Some('\'') => {
                let mut end = 0;
                // A doubled quote stands for one.
                while text[end..].starts_with('\'') {
                    end += text[end + 1..].find('\'')? + 2;
                }
                items.push(Item::Text(text[1..end - 1].replace("''", "'")));
                end
            }
            Some(_) => {
                let end = text.find(|c: char| c.is_whitespace() || "()'".contains(c));
                let end = end.unwrap_or(text.len());
                items.push(Item::Word(text[..end].into()));
                end
            }
        };
        text = &text[length..];
    }
}
