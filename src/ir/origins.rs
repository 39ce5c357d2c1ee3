//! Which variable's memory each pointer leads to, whatever path the code takes.
