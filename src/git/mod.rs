//! Git, with the user's configuration off.
