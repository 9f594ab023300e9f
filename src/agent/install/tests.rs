//! Finding installs in the layouts that package managers make.
