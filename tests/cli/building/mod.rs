//! `accscope cc`, and what it builds.
