//! The less common directives and clauses, and routines across files.
