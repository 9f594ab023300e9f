//! Installs a promoted overlay.
