//! Errors about the machine: sandbox, toolchains, cache and cluster.

codes! {}
