//! Expands the rules in `grammar.txt`, which describes its own notation.

use std::collections::HashMap;

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;

/// From this depth on, each rule takes its first alternative.
pub const DEPTH: usize = 10;

pub struct Random(pub TestRng);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

pub struct Grammar<'a> {
    rules: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Grammar<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut rules, mut name) = (HashMap::<_, Vec<_>>::new(), "");
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            match line.strip_prefix("  ") {
                Some(alternatives) => {
                    rules.entry(name).or_default().extend(alternatives.split(" ¦ "))
                }
                None => name = line,
            }
        }
        Self { rules }
    }

    pub fn expand(&self, rule: &str, random: &mut Random) -> String {
        self.expand_at(rule, "0", 0, &mut 100, random)
    }

    fn expand_at(
        &self,
        rule: &str,
        rank: &str,
        depth: usize,
        unique: &mut usize,
        random: &mut Random,
    ) -> String {
        let ranked = self.rules.get(format!("{rule}.{rank}").as_str());
        let alternatives = ranked.unwrap_or_else(|| &self.rules[rule]);
        let is_leaf = !alternatives[0].contains('{');
        let chosen = match depth {
            _ if depth < DEPTH || (is_leaf && depth < DEPTH + 4) => random.pick(alternatives),
            _ => alternatives[0],
        };
        *unique += usize::from(chosen.contains('@'));
        let chosen = chosen.replace('@', &unique.to_string()).replace('$', &depth.to_string());
        let mut pieces = chosen.split('{');
        let mut text = pieces.next().unwrap().to_owned();
        for (hole, after) in pieces.map(|piece| piece.split_once('}').unwrap()) {
            let (rule, rank) = hole.split_once(':').unwrap_or((hole, rank));
            text += &(self.expand_at(rule, rank, depth + 1, unique, random) + after);
        }
        text
    }
}
