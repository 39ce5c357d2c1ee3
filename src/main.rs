mod ir;
mod lower;
mod syntax;
mod recording;
mod report;
mod session;
mod source;
mod tui;

fn main() {}
