//! Lets a worker of `shim/workers.c` run one chunk of a region's outer loop. The loop keeps its test,
//! its update and its body, and in any other process it runs as it was written.

use std::cmp::Reverse;
use std::ops::Range;

use super::Rewriter;
use crate::compiler::lang::c::host::OuterLoop;
use crate::compiler::lang::c::syntax::single_line;

impl Rewriter<'_> {
    /// Rewrites the `loops` of a region whose variables have been redirected. Returns the text for
    /// before and after its body, which repeats the body for each of a worker's chunks.
    pub(super) fn chunk_loops(&mut self, words: &str, loops: &[OuterLoop]) -> (String, String) {
        if loops.is_empty() {
            return Default::default();
        }
        loops.iter().enumerate().for_each(|(number, parts)| self.chunk_loop(number, parts));
        (
            format!("if (accscope_first_chunk({words}, {})) do {{ ", loops.len()),
            format!(" }} while (accscope_next_chunk({words}));"),
        )
    }

    /// Moves the loop's initializer out of its header, and then skips to the chunk's first iteration.
    fn chunk_loop(&mut self, number: usize, parts: &OuterLoop) {
        let OuterLoop { whole, parenthesis, condition, .. } = parts;
        let [counter, bound, update] =
            [&parts.counter, &parts.bound, &parts.update].map(|range| self.edited(range));
        let head = format!(
            "int accscope_in_chunk = accscope_is_chunk(); long accscope_left = 0; \
             if (accscope_in_chunk) {{ struct accscope_bounds accscope_chunk; \
             long accscope_start = (long)({counter}), accscope_end = (long)({bound}); {update}; \
             accscope_find_chunk({number}, accscope_start, accscope_end, \
             (long)({counter}) - accscope_start, &accscope_chunk); \
             {counter} = (__typeof__({counter}))(accscope_start + accscope_chunk.accscope_start_offset); \
             accscope_left = accscope_chunk.accscope_length; }} \
             for (; (!accscope_in_chunk || accscope_left--) && ("
        );
        self.replace(whole.start, whole.start + "for".len(), "{".into());
        self.replace(*parenthesis, parenthesis + 1, " ".into());
        for (at, text) in
            [(condition.start, head), (condition.end, ")".into()), (whole.end, "}".into())]
        {
            self.edits.insert((at, Reverse(whole.start + 1)), (at, text));
        }
    }

    /// A part of the source with the edits so far, on one line.
    fn edited(&self, range: &Range<usize>) -> String {
        single_line(&String::from_utf8_lossy(&self.apply(range.clone())))
    }
}
