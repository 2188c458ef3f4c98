//! Carries a plan out: scheduling, retries and the record.
