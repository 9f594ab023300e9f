//! Reading recorded output, and refusing what an agent cannot do.
