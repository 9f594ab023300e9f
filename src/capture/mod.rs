//! The only reader of paths that someone else can write.
