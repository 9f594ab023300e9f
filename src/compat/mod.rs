//! The predecessor's files and flags become ours.
