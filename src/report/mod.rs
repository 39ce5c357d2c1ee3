//! Views of a recording as text and JSON.
