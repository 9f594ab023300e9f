//! Errors of `gate`, `apply` and `evolve`.

codes! {}
