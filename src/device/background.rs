//! Compiles kernel texts into the cache on all cores, while the device does other work.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::base::parallel::thread_count;
use crate::base::sync::lock;

/// The texts that no thread has begun. Dropping the queue abandons them.
#[derive(Default)]
pub struct CompileQueue(Arc<Mutex<VecDeque<String>>>);

impl CompileQueue {
    /// Passes the `texts` to `compile` in their order, on threads with `stack` bytes of stack.
    pub fn start(
        texts: Vec<&str>,
        stack: usize,
        compile: impl Fn(&str) + Clone + Send + 'static,
    ) -> Self {
        let queue = Self(Arc::new(Mutex::new(texts.iter().map(|&text| text.into()).collect())));
        for _ in 0..thread_count(texts.len()) {
            let (texts, compile) = (Arc::downgrade(&queue.0), compile.clone());
            let next = move || texts.upgrade().and_then(|texts| lock(&texts).pop_front());
            let work = move || std::iter::from_fn(next).for_each(|text| compile(&text));
            // Without threads, each text is compiled when it is loaded.
            let _ = std::thread::Builder::new().stack_size(stack).spawn(work);
        }
        queue
    }

    /// Leaves a text that is needed now to the caller. The texts after it come next, since a program
    /// tends to run its regions in their order.
    pub fn take(&self, text: &str) {
        let mut texts = lock(&self.0);
        if let Some(position) = texts.iter().position(|queued| queued == text) {
            texts.rotate_left(position);
            texts.pop_front();
        }
    }
}

#[test]
fn the_texts_after_one_that_is_needed_come_next() {
    let queue = CompileQueue(Arc::new(Mutex::new(["a", "b", "c", "d"].map(String::from).into())));
    queue.take("c");
    queue.take("unknown");
    assert_eq!(*lock(&queue.0), ["d", "a", "b"]);
}
